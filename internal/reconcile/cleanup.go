package reconcile

import (
	"slices"

	"slipway/internal/model"
	"slipway/internal/plan"
)

// Once a restore is done, the cluster still holds Nodes and statuses from the snapshot. Cleaning those up takes writes to
// the API, which the snapshot's own webhooks and policies may block. So the state notes that the clean-up is due, and
// whichever plan comes next finishes it.

func (b *builder) deletesStaleNodes() bool { return b.CleansUp() && !b.APIOnly() }

// cleanupSteps delete stale Nodes before the stage registers new ones, and restart slipway's own pods after the work.
// The restart also keeps the wait for readiness from believing the statuses in the snapshot.
func (b *builder) cleanupSteps(work []plan.Step) []plan.Step {
	if !b.deletesStaleNodes() {
		return nil
	}
	staleNodes := plan.Step{
		ID: staleNodesStep, Summary: "delete the snapshot's Nodes that the cluster no longer has",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "Nodes", Detail: plan.Unknown}},
		Next:    seeStatus,
		Run:     b.run.DeleteStaleNodes,
	}
	// A Node that is registered early waits for this step, and may hold up its own API server meanwhile.
	registersEarly := slices.ContainsFunc(b.Work, func(w *model.Work) bool { return b.registrations[w.Name].early })
	if !registersEarly {
		staleNodes.After = b.apiID()
	}
	ownPods := plan.Step{
		ID: ownPodsStep, Summary: "restart the cluster's own pods", After: append(plan.IDs(work), staleNodesStep),
		Changes: []plan.Change{{Action: plan.Restart, Subject: "slipway's Deployments and DaemonSets"}},
		Next:    seeStatus,
		Run:     b.run.RestartOwnPods,
	}
	return []plan.Step{staleNodes, ownPods}
}
