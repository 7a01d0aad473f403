package catalog

import (
	"slipway/internal/addon/gitops"
	"slipway/internal/artifact"
	"slipway/internal/config"
)

// ImageOwner is what a bundle files an add-on's images under. A preset's are the same whatever its entry is called.
func ImageOwner(cfg *config.Cluster, name string) string {
	for _, entry := range cfg.Addons {
		if entry.Name == name && entry.Preset != "" {
			return entry.Preset
		}
	}
	return name
}

// Images lists those in the bundle that go to the nodes for the file's add-ons.
func Images(cfg *config.Cluster, charts *artifact.ChartCache) (refs []artifact.Ref) {
	for _, entry := range cfg.Addons {
		refs = append(refs, charts.Images(ImageOwner(cfg, entry.Name))...)
	}
	if cfg.GitOps != nil {
		refs = append(refs, charts.Images(gitops.Controllers)...)
	}
	return refs
}
