package cluster

import (
	"context"

	"slipway/internal/addon"
	"slipway/internal/artifact"
	"slipway/internal/infra"
	"slipway/internal/registry"
	"slipway/internal/remote"
	"slipway/internal/state"
)

// World is all that a cluster touches outside this process. A field that is left nil is the real thing.
type World struct {
	Provider  func(infra.Cluster) infra.Provider
	Access    func(remote.Settings) remote.Access
	Artifacts artifact.Source
	Addons    Addons
	State     state.Storage
}

// Addons compares add-ons with what a cluster holds. Package addon documents the methods.
type Addons interface {
	Plan(ctx context.Context, site addon.Site, addons []addon.Addon) (*addon.Work, error)
	Survey(ctx context.Context, site addon.Site, addons []addon.Addon) (found []addon.Health, warnings []string, _ error)
}

// withDefaults fills in the real things that depend on nothing else.
func (w World) withDefaults() World {
	if w.Provider == nil {
		w.Provider = registry.Provider
	}
	if w.Access == nil {
		w.Access = remote.OverSSH
	}
	if w.Addons == nil {
		w.Addons = realAddons{}
	}
	return w
}

type realAddons struct{}

func (realAddons) Plan(ctx context.Context, site addon.Site, addons []addon.Addon) (*addon.Work, error) {
	return addon.Plan(ctx, site, addons)
}

func (realAddons) Survey(ctx context.Context, site addon.Site, addons []addon.Addon) ([]addon.Health, []string, error) {
	return addon.Survey(ctx, site, addons)
}
