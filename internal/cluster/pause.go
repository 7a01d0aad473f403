package cluster

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/remote"
)

// pauseSteps makes the programs in the cluster that reboot nodes follow updates.rebootsPaused. client is nil if the API does not answer.
func (p *planner) pauseSteps(ctx context.Context, client remote.API, live map[string]*kube.Node) ([]plan.Step, error) {
	paused, nodes := p.config.Updates.RebootsPaused, writable(live)
	step := plan.Step{ID: "cluster/reboots-paused", Summary: "let the update operator and kured reboot nodes again"}
	if paused {
		step.Summary = "keep the update operator and kured from rebooting nodes"
	}
	for _, n := range p.draft.PodNodes() {
		nodes[n.Name], step.After = live[n.Name], append(step.After, registerStep(n.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		step.Changes = append(step.Changes, kube.NodePause(name, nodes[name], paused)...)
	}
	if client != nil {
		changes, warning, err := client.KuredPause(ctx, paused)
		if err != nil {
			return nil, err
		}
		if step.Changes = append(step.Changes, changes...); warning != "" {
			p.warnings = append(p.warnings, warning)
		}
	}
	if len(step.Changes) == 0 {
		return nil, nil
	}
	work := func(ctx context.Context, client api) error { return client.PauseReboots(ctx, paused) }
	return []plan.Step{p.apiStep(step, "updates.rebootsPaused", work)}, nil
}
