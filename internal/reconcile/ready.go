package reconcile

import (
	"slices"

	"slipway/internal/model"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// readySteps returns the step that waits until the cluster is fit for use, preceded by the add-ons that this may need.
// It also returns the other add-ons, which run later. A stage with no work usually has no such step.
func (b *builder) readySteps(work []plan.Step, addons Addons) (_ []plan.Step, leftOver Addons) {
	if b.APIOnly() || len(work) == 0 && !b.needsReadyCheck() {
		return nil, addons
	}
	first := addons.Essential
	leftOver.Others = addons.Others
	if len(work) == 0 {
		// An earlier run did not see the cluster ready, which may be for lack of any add-on.
		first = slices.Concat(addons.Essential, addons.Others)
		leftOver.Others = nil
	}
	daemons := b.hostDaemonSteps(work)
	done := slices.Concat(plan.IDs(work), plan.IDs(daemons), b.balancerID())
	step := plan.Step{
		ID: ReadyStep, Summary: "wait for the nodes, DNS and the API endpoint", Phase: plan.Verifying,
		After:   slices.Concat(done, plan.IDs(first)),
		Changes: []plan.Change{{Action: plan.Verify, Subject: "cluster health"}},
		Next:    "see slipway status",
		Run:     b.run.AwaitReady,
	}
	if b.FinishesDrains() {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Verify, Subject: "workloads that an earlier drain evicted"})
	}
	step.Changes = append(step.Changes, b.catchUpChanges()...)
	return slices.Concat(daemons, plan.After(done, first...), []plan.Step{step}, b.movedSteps()), leftOver
}

// needsReadyCheck reports whether the cluster must be seen ready even if no node is left to change.
func (b *builder) needsReadyCheck() bool {
	beginsUpgrade := b.Before.HoldsData() && b.Draft.Versions != b.Before.Versions
	crashing := slices.ContainsFunc(b.Staying(), func(n *model.Node) bool { return len(n.Crashing) > 0 })
	moves := len(b.MovingWhere(record.Move.Any)) > 0
	leftUnfinished := b.Before.AwaitsReady() || b.FinishesDrains() || len(b.CatchingUp()) > 0
	return leftUnfinished || beginsUpgrade || crashing || moves || b.Etcd.Full()
}
