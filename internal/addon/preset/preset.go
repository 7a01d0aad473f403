// Package preset pins well-known charts, and wires them to a cluster.
package preset

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"slipway/internal/addon"
	"slipway/internal/addon/helm"
	"slipway/internal/addon/manifest"
	"slipway/internal/artifact"
	"slipway/internal/cloudchart"
	"slipway/internal/config"
	"slipway/internal/kubeobj"
)

const system = "kube-system"

// values are a chart's, whose shape only that chart knows.
type values = map[string]any

// Cluster is what presets are wired to.
type Cluster struct {
	Config *config.Cluster
	Helm   helm.Env
	// Cloud has the charts of the presets ccm and csi, which the file allows only on a cloud.
	Cloud cloudchart.Charts
	// RoleValue is that of the label which marks a control plane.
	RoleValue string
	// Secret returns what a secret in the file refers to, and Token the cloud's credential in that variable.
	Secret func(config.Secret) string
	Token  func(variable string) string
}

// recipe is a preset. Its release has the chart's name, so that renaming the add-on changes nothing.
type recipe struct {
	repo, chart, version string
	namespace            string
	values               values
	secrets              []string
	patch                func(kubeobj.Object)

	// objects go before the release.
	objects []kubeobj.Object
	// definitions names a chart of the same version whose CustomResourceDefinitions do too, since Helm never updates those.
	definitions string
	// images are those that an operator starts, and take the chart's version as their tag.
	images                []string
	essential, keepShared bool
}

// Addon returns the add-on for an entry that names a preset.
func (c Cluster) Addon(entry config.Addon) addon.Addon {
	r := c.recipe(entry.Preset)
	overrides, secrets := entry.Values.Resolve(c.Secret)
	spec := helm.Spec{
		Repo: r.repo, Name: r.chart, Version: cmp.Or(entry.Version, r.version), Access: artifact.Access{Pinned: true},
		Target: addon.Release{Namespace: r.namespace, Name: r.chart},
		Layers: []values{r.values, overrides}, Secrets: append(secrets, r.secrets...), Patch: r.patch,
	}
	a := addon.Addon{
		Name: entry.Name, Title: r.chart + " " + spec.Version, After: entry.After, Essential: r.essential, KeepShared: r.keepShared,
		Chart: helm.New(c.Helm, spec),
	}
	for _, image := range r.images {
		a.Images = append(a.Images, image+":v"+strings.TrimPrefix(spec.Version, "v"))
	}
	a.Objects = manifest.Once(func(ctx context.Context) ([]kubeobj.Object, error) {
		if r.definitions == "" {
			return r.objects, nil
		}
		spec.Name = r.definitions
		definitions, err := helm.New(c.Helm, spec).Definitions(ctx)
		return slices.Concat(r.objects, definitions), err
	})
	return a
}

// recipes has a row for each preset in the file's schema.
var recipes = map[string]func(Cluster) recipe{
	"calico":                Cluster.calico,
	"cilium":                Cluster.cilium,
	"flannel":               Cluster.flannel,
	"cert-manager":          Cluster.certManager,
	"kured":                 Cluster.kured,
	"metrics-server":        Cluster.metricsServer,
	config.PresetGatekeeper: Cluster.gatekeeper,
	config.PresetCCM:        Cluster.controller,
	config.PresetCSI:        Cluster.storage,
}

func (c Cluster) recipe(preset string) recipe { return recipes[preset](c) }

func namespace(name string) kubeobj.Object { return kubeobj.Build("v1", kubeobj.Namespace(name), nil) }

// privileged is a namespace for pods that Pod Security Admission would otherwise refuse.
func privileged(name string) kubeobj.Object {
	object := namespace(name)
	kubeobj.Label(object, "pod-security.kubernetes.io/enforce", "privileged")
	return object
}

func (c Cluster) count(role config.Role) (n int) {
	for _, node := range c.Config.Nodes() {
		if node.Has(role) {
			n++
		}
	}
	return n
}
