package catalog

import (
	"context"
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"slipway/internal/addon"
	"slipway/internal/addon/helmjob"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/kubeobj"
)

// bundledValues returns an add-on for each chart that the distribution installs by itself, if there are values to give it.
func (c *Catalog) bundledValues(release string) []addon.Addon {
	var all []addon.Addon
	for _, chart := range c.Spec.Distro.Charts().List(c.Spec.Config, release) {
		if a, needed := c.valuesOf(chart); needed {
			all = append(all, a)
		}
	}
	return all
}

// valuesOf layers a chart's values: the distribution's, those under kubernetes.bundled, and those of a preset
// that would have been a second copy of it.
func (c *Catalog) valuesOf(chart distro.Chart) (_ addon.Addon, needed bool) {
	cfg := c.Spec.Config
	entry := config.Addon{Name: chart.Name}
	preset := slices.IndexFunc(cfg.Addons, func(a config.Addon) bool { return a.Preset != "" && a.Preset == chart.Preset })
	if preset >= 0 {
		entry = cfg.Addons[preset]
	}
	a := addon.Addon{Name: entry.Name, Title: "the values of " + chart.Name, After: entry.After, Essential: chart.Essential}

	layers := []map[string]any{chart.Values, cfg.Kubernetes.Bundled[chart.Name].Values, entry.Values}
	layers = slices.DeleteFunc(layers, func(values map[string]any) bool { return len(values) == 0 })
	if len(layers) == 0 {
		// Other add-ons may wait for the preset's entry.
		return a, preset >= 0
	}
	job := &helmjob.Chart{
		Name: chart.Name, Retries: chart.Retries, Required: chart.Essential, MayLackNetwork: cfg.Network.CNI == config.CNINone,
	}
	a.Fit = job.Fit
	a.Watcher = job
	a.Objects = func(context.Context) ([]kubeobj.Object, error) {
		values, err := merged(layers)
		if err != nil {
			return nil, err
		}
		return []kubeobj.Object{job.Config(string(values))}, nil
	}
	return a, true
}

// merged returns the layers as one YAML document. It keeps a null, which tells Helm to drop a default.
func merged(layers []map[string]any) ([]byte, error) {
	whole := []byte("{}")
	for _, layer := range layers {
		encoded, err := json.Marshal(layer)
		if err != nil {
			return nil, err
		}
		whole, err = jsonpatch.MergeMergePatches(whole, encoded)
		if err != nil {
			return nil, err
		}
	}
	return yaml.JSONToYAML(whole)
}
