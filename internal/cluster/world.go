package cluster

import (
	"slipway/internal/addon/catalog"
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
	Addons    catalog.Planner
	State     state.Storage
}

// withDefaults fills in the real provider, access and add-on planner. The other fields get their defaults where they are used.
func (w World) withDefaults() World {
	if w.Provider == nil {
		w.Provider = registry.Provider
	}
	if w.Access == nil {
		w.Access = remote.OverSSH
	}
	if w.Addons == nil {
		w.Addons = catalog.ThroughAPI{}
	}
	return w
}
