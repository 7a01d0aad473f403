package cluster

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
	"slipway/internal/kube"
)

// bundledCharts are those that the distribution installs by itself.
func (c *Cluster) bundledCharts(release string) []distro.Chart {
	return c.distro.Charts().List(c.config, release)
}

// tuning is the add-on that gives such a chart its values: the distribution's, those under kubernetes.bundled, and those
// of a preset that would have been a second copy. It is false where the file has no use for one.
func (c *Cluster) tuning(chart distro.Chart) (addon.Addon, bool) {
	entry := config.Addon{Name: chart.Name}
	i := slices.IndexFunc(c.config.Addons, func(a config.Addon) bool { return a.Preset != "" && a.Preset == chart.Preset })
	if i >= 0 {
		entry = c.config.Addons[i]
	}
	layers := slices.DeleteFunc([]map[string]any{chart.Values, c.config.Kubernetes.Bundled[chart.Name].Values, entry.Values}, func(values map[string]any) bool { return len(values) == 0 })
	a := addon.Addon{Name: entry.Name, Title: "the values of " + chart.Name, After: entry.After, Essential: chart.Essential}
	if len(layers) > 0 {
		job := &helmjob.Chart{
			Name: chart.Name, Retries: chart.Retries, Required: chart.Essential, MayLackNetwork: c.config.Network.CNI == config.CNINone,
		}
		a.Fit, a.Watcher = job.Fit, job
		a.Objects = func(context.Context) ([]kube.Object, error) {
			values, err := merged(layers)
			if err != nil {
				return nil, err
			}
			return []kube.Object{job.Config(string(values))}, nil
		}
	}
	return a, i >= 0 || len(layers) > 0
}

// merged keeps a null, which tells Helm to drop a default.
func merged(layers []map[string]any) ([]byte, error) {
	whole := []byte("{}")
	for _, layer := range layers {
		encoded, err := json.Marshal(layer)
		if err == nil {
			whole, err = jsonpatch.MergeMergePatches(whole, encoded)
		}
		if err != nil {
			return nil, err
		}
	}
	return yaml.JSONToYAML(whole)
}
