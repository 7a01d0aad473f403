package cluster

import (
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
	"slipway/internal/config"
	"slipway/internal/plan"
	"slipway/internal/registry"
)

// addons makes those of the file, reading and contacting nothing.
func (c *Cluster) addons(kubernetes string, git gitAccess) []addon.Addon {
	presets := preset.Cluster{
		Config: c.config, Helm: helm.Env{UID: c.ledger.read().UID, Kubernetes: kubernetes, Shelf: c.shelf}, Secret: c.value, Token: cloudToken,
		RoleValue: c.traits.RoleValue, Cloud: registry.CloudCharts(c.config),
	}
	setup := gitops.Setup{GitOps: c.config.GitOps, Shelf: c.shelf, Login: func() gitops.Login { return c.gitLogin(git) }, NewKey: git.DeployKey != c.ledger.read().Git.DeployKey}
	var all []addon.Addon
	for _, chart := range c.bundledCharts(kubernetes) {
		if a, needed := c.tuning(chart); needed {
			all = append(all, a)
		}
	}
	for _, entry := range c.config.Addons {
		switch {
		case slices.ContainsFunc(all, func(a addon.Addon) bool { return a.Name == entry.Name }):
		case entry.Preset != "":
			all = append(all, presets.Addon(entry))
		case entry.Chart != nil:
			all = append(all, c.chartAddon(entry, presets.Helm))
		default:
			all = append(all, addon.Addon{
				Name: entry.Name, Title: "the manifests of " + entry.Name, After: entry.After,
				Objects: manifest.At(c.shelf, entry.Manifests...), Namespace: entry.Namespace,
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

// cloudToken is unset only for commands that change nothing, since the provider needs it too.
func cloudToken(variable string) string {
	if token := strings.TrimSpace(os.Getenv(variable)); token != "" {
		return token
	}
	return plan.Unknown
}

func (c *Cluster) chartAddon(entry config.Addon, env helm.Env) addon.Addon {
	chart := entry.Chart
	values, secrets := chart.Values.Resolve(c.value)
	spec := helm.Spec{
		Path: chart.Path, Repo: chart.Repo, Name: chart.Name, Version: chart.Version, Target: addon.Release{Namespace: chart.Namespace, Name: chart.Release},
		ValuesFiles: chart.ValuesFiles, Layers: []map[string]any{values}, Secrets: secrets,
	}
	if chart.Password != nil {
		spec.Site.Login = url.UserPassword(chart.Username, chart.PasswordFrom(c.value))
	}
	title := "chart " + chart.Name + " " + chart.Version
	if chart.Path != "" {
		title = "the chart of " + entry.Name
	}
	return addon.Addon{Name: entry.Name, Title: title, After: entry.After, Chart: helm.New(env, spec)}
}

// recordedAddons is addons for commands that make no plan.
func (c *Cluster) recordedAddons(kubernetes string) []addon.Addon {
	return c.addons(c.traits.Edition.Defaults(artifact.Versions{Kubernetes: kubernetes}).Kubernetes, c.ledger.read().Git)
}

// CheckAddons reads the manifests, charts and keys that are on this computer.
func (c *Cluster) CheckAddons(ctx context.Context) error {
	c.shelf.Offline = true
	failures := []error{c.checkGitKey()}
	for _, a := range c.recordedAddons(c.wantedVersions().Kubernetes) {
		if err := a.Check(ctx); !errors.Is(err, artifact.ErrOffline) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// renderAddons leaves out the objects of whatever would have to be downloaded.
func (c *Cluster) renderAddons(ctx context.Context) (files []RenderedFile, _ error) {
	c.shelf.Offline = true
	for _, a := range c.recordedAddons(c.wantedVersions().Kubernetes) {
		objects, err := a.Preview(ctx)
		text := a.YAML(objects)
		if errors.Is(err, artifact.ErrOffline) {
			text = "# Not rendered: " + a.Title + " would have to be downloaded.\n"
		} else if err != nil {
			return nil, err
		}
		files = append(files, RenderedFile{"addons", a.Name + "/objects.yaml", []byte(text)})
		if a.Chart != nil {
			if text, err = a.Chart.Values(); err != nil {
				return nil, err
			}
			files = append(files, RenderedFile{"addons", a.Name + "/values.yaml", []byte(text)})
		}
	}
	return files, nil
}

// imageOwner is what a bundle files an add-on's images under. A preset's are the same whatever it is called.
func (c *Cluster) imageOwner(name string) string {
	if i := slices.IndexFunc(c.config.Addons, func(a config.Addon) bool { return a.Name == name && a.Preset != "" }); i >= 0 {
		return c.config.Addons[i].Preset
	}
	return name
}

// addonImages lists those in the bundle that go to the nodes.
func (c *Cluster) addonImages() (refs []artifact.Ref) {
	for _, a := range c.config.Addons {
		refs = append(refs, c.shelf.Images(c.imageOwner(a.Name))...)
	}
	if c.config.GitOps != nil {
		refs = append(refs, c.shelf.Images(gitops.Controllers)...)
	}
	return refs
}
