// Package catalog turns the cluster file's entries into add-ons: presets, charts, manifests, GitOps,
// and the values of the charts that a distribution brings.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"slipway/internal/addon"
	"slipway/internal/addon/gitops"
	"slipway/internal/addon/helm"
	"slipway/internal/addon/manifest"
	"slipway/internal/addon/preset"
	"slipway/internal/artifact"
	"slipway/internal/cloudchart"
	"slipway/internal/config"
	"slipway/internal/kube"
	"slipway/internal/model"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// Planner compares add-ons with what a cluster holds. Package addon documents the methods.
type Planner interface {
	Plan(ctx context.Context, target addon.Target, addons []addon.Addon) (*addon.Work, error)
	Survey(ctx context.Context, target addon.Target, addons []addon.Addon) (found []addon.Health, warnings []string, _ error)
}

// ThroughAPI is the Planner for a real cluster.
type ThroughAPI struct{}

// Plan implements Planner.
func (ThroughAPI) Plan(ctx context.Context, target addon.Target, addons []addon.Addon) (*addon.Work, error) {
	return addon.Plan(ctx, target, addons)
}

// Survey implements Planner.
func (ThroughAPI) Survey(ctx context.Context, target addon.Target, addons []addon.Addon) ([]addon.Health, []string, error) {
	return addon.Survey(ctx, target, addons)
}

// Catalog holds one cluster's add-ons.
type Catalog struct {
	Spec    *model.Spec
	Store   *record.Store
	Planner Planner
	Charts  *artifact.ChartCache
	// Cloud holds the provider's own charts.
	Cloud cloudchart.Charts
	// TrustHostKey asks the user whether to accept the key of a Git server that is not known.
	TrustHostKey func(ctx context.Context, host, fingerprint string) error
}

// Target returns where add-ons go. api is nil if the API server is unreachable, and connect returns a client during the run.
func (c *Catalog) Target(api *kube.Client, connect func(context.Context) (*kube.Client, error)) addon.Target {
	uid := c.Store.Read().UID
	return addon.Target{
		Name: c.Spec.Config.Name, UID: uid, API: api, Connect: connect,
		Releases: helm.Releases{UID: uid}, OrphanPatch: gitops.OrphanPatch, Secrets: c.Spec.Secrecy.Values,
	}
}

// List converts the file's entries, for that version of Kubernetes and that login to Git. It does no I/O.
func (c *Catalog) List(kubernetes string, git record.GitAccess) []addon.Addon {
	cfg, st := c.Spec.Config, c.Store.Read()
	presets := preset.Cluster{
		Config: cfg, Helm: helm.Env{UID: st.UID, Kubernetes: kubernetes, ChartCache: c.Charts},
		Secret: c.Spec.Value, Token: cloudToken, RoleValue: c.Spec.Traits.RoleValue, Cloud: c.Cloud,
	}
	setup := gitops.Setup{
		GitOps: cfg.GitOps, ChartCache: c.Charts, NewKey: git.DeployKey != st.Git.DeployKey,
		Login: func() gitops.Login { return c.gitLogin(git) },
	}

	all := c.bundledValues(kubernetes)
	for _, entry := range cfg.Addons {
		switch {
		case slices.ContainsFunc(all, func(a addon.Addon) bool { return a.Name == entry.Name }):
			// The distribution brings this preset's chart.
		case entry.Preset != "":
			all = append(all, presets.Addon(entry))
		case entry.Chart != nil:
			all = append(all, c.chartAddon(entry, presets.Helm))
		default:
			all = append(all, addon.Addon{
				Name: entry.Name, Title: "the manifests of " + entry.Name, After: entry.After,
				Objects: manifest.At(c.Charts, entry.Manifests...), Namespace: entry.Namespace,
			})
		}
		if entry.Preset == config.PresetGatekeeper && setup.GitOps != nil && setup.Policy.Library {
			all = append(all, setup.Library(entry.Name))
		}
	}
	if setup.GitOps == nil {
		return all
	}
	var names []string
	for _, a := range all {
		names = append(names, a.Name)
	}
	return append(all, setup.Addons(names)...)
}

// Recorded is List for commands that make no plan. kubernetes may be empty, or a bare minor.
func (c *Catalog) Recorded(kubernetes string) []addon.Addon {
	exact := c.Spec.Traits.Edition.Defaults(artifact.Versions{Kubernetes: kubernetes}).Kubernetes
	return c.List(exact, c.Store.Read().Git)
}

// cloudToken reads a cloud's token. It is unset only for commands that change nothing, since the provider needs it too.
func cloudToken(variable string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv(variable)), plan.Unknown)
}

func (c *Catalog) chartAddon(entry config.Addon, env helm.Env) addon.Addon {
	chart := entry.Chart
	values, secrets := chart.Values.Resolve(c.Spec.Value)
	spec := helm.Spec{
		Path: chart.Path, Repo: chart.Repo, Name: chart.Name, Version: chart.Version,
		Target:      addon.Release{Namespace: chart.Namespace, Name: chart.Release},
		ValuesFiles: chart.ValuesFiles, Layers: []map[string]any{values}, Secrets: secrets,
	}
	if chart.Password != nil {
		spec.Access.Login = url.UserPassword(chart.Username, chart.PasswordFrom(c.Spec.Value))
	}
	title := "chart " + chart.Name + " " + chart.Version
	if chart.Path != "" {
		title = "the chart of " + entry.Name
	}
	return addon.Addon{Name: entry.Name, Title: title, After: entry.After, Chart: helm.New(env, spec)}
}

// Check reads the manifests, charts and keys that are on this computer. From then on the catalog downloads nothing.
func (c *Catalog) Check(ctx context.Context, kubernetes string) error {
	c.Charts.Offline = true
	failures := []error{c.checkGitKey()}
	for _, a := range c.Recorded(kubernetes) {
		if err := a.Check(ctx); !errors.Is(err, artifact.ErrOffline) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
