package observe

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/wait"
)

// reviewWorkers decides which workers that joined by themselves the plan covers. A new one is adopted if it answers
// as it says it will. An adopted one is dropped once its Node is deleted and it no longer answers.
// A worker that cannot be adopted gets a warning, and does not hold up the rest of the cluster.
func (o *Observer) reviewWorkers(ctx context.Context, look Look) {
	for _, name := range o.Remote.Unreachable(ctx, mayHaveGone(look.Inventory)) {
		delete(look.SelfJoined, name)
	}

	candidates, warnings := lifecycle.Adoptable(o.Spec, look.Inventory)
	maps.Copy(look.SelfJoined, candidates)
	o.Route(look)
	names := slices.Sorted(maps.Keys(candidates))
	for i, err := range wait.Errors(names, func(name string) error { return o.Remote.Host(name).Connect(ctx) }) {
		if err != nil {
			warnings = append(warnings, lifecycle.NotAdopted(names[i], err))
			delete(look.SelfJoined, names[i])
		}
	}
	o.Route(look)
	slices.Sort(warnings)
	look.Warnings = warnings
}

// mayHaveGone lists the adopted workers that have no Node, or whose Node is that of a new machine under the same name.
func mayHaveGone(inv *model.Inventory) []string {
	var names []string
	for name, adopted := range inv.SelfJoined {
		live := inv.APINodes[name]
		if live == nil || model.Published(live).Pool != "" && model.Published(live) != adopted {
			names = append(names, name)
		}
	}
	return names
}
