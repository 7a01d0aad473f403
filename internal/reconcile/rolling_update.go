package reconcile

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// Update is one node's part in a rolling update.
type Update struct {
	*model.Work
	// Steps run while the node is out of service. With none, it is only waited for, since an earlier run took it out.
	Steps []plan.Step
	// Uncordons is set if an earlier run may have left it cordoned.
	Uncordons bool

	// suffix sets apart the IDs of an uncordon that comes before the node's own turn.
	suffix string
}

// rollingUpdates lists the nodes that have services which need a drain, or that an earlier run left cordoned.
func (b *builder) rollingUpdates() []Update {
	var updates []Update
	for _, w := range b.Work {
		update := Update{Work: w, Uncordons: w.Cordoned}
		for _, d := range w.Deltas {
			if len(d.Changes) > 0 && w.NeedsDrain(d.Service.Name) {
				update.Steps = append(update.Steps, b.serviceSteps(w, d)...)
			}
		}
		if len(update.Steps) > 0 || update.Uncordons {
			updates = append(updates, update)
		}
	}
	return updates
}

// RollingUpdate takes the nodes out of service for their steps, a batch at a time, starting once the steps in after are done.
// Each batch waits until the nodes of the one before, and the workloads that were evicted from them, are healthy.
func RollingUpdate(t *model.Transition, run Runner, updates []Update, after []string) []plan.Step {
	updates = withEarlyUncordons(updates)
	slices.SortStableFunc(updates, func(a, b Update) int { return cmp.Compare(updateOrder(a), updateOrder(b)) })
	// One worker always stays, or disruption budgets would hold every drain.
	width := min(t.Spec.Config.Updates.MaxUnavailable, len(t.Workers())-1)

	var steps []plan.Step
	for _, batch := range inBatches(updates, width) {
		var peers, back []string
		for _, update := range batch {
			peers = append(peers, update.Name)
		}
		for _, update := range batch {
			own := nodeUpdate(t, run, update, peers)
			steps = append(steps, plan.After(after, own...)...)
			back = append(back, own[len(own)-1].ID)
		}
		// An evicted pod may find room only on another node of the batch, so these wait until all are back.
		workloads := plan.After(back, workloadSteps(t, run, batch)...)
		steps = append(steps, workloads...)
		after = slices.Concat(back, plan.IDs(workloads))
	}
	return steps
}

// withEarlyUncordons splits the update of a cordoned node that cannot go first, as when an agent must follow the servers.
// Such a node comes back as it is, so that no other is drained while it is out, and later takes its usual turn.
func withEarlyUncordons(updates []Update) []Update {
	var split []Update
	for _, u := range updates {
		if u.Uncordons && slices.ContainsFunc(updates, u.waitsFor) {
			split = append(split, Update{Work: u.Work, Uncordons: true, suffix: "/early"})
			u.Uncordons = false
		}
		split = append(split, u)
	}
	return split
}

// waitsFor reports whether any of the update's steps needs one of another node's.
func (u Update) waitsFor(other Update) bool {
	theirs := plan.IDs(other.Steps)
	return other.Work != u.Work && slices.ContainsFunc(u.Steps, func(step plan.Step) bool {
		return slices.ContainsFunc(step.After, func(id string) bool { return slices.Contains(theirs, id) })
	})
}

// updateOrder ranks the nodes of a rolling update, lowest first.
func updateOrder(u Update) int {
	kubelet := u.Service(distro.Kubelet)
	switch {
	case len(u.Steps) == 0: // it only comes back, which makes room for the others' pods
		return 0
	case u.Uncordons: // an earlier run left it half done
		return 1
	case kubelet != nil && kubelet.Is(distro.Etcd): // its etcd is upgraded with it, and goes before any API server
		return 2
	case !u.IsWorkerOnly():
		return 3
	}
	return 4
}

// nodeUpdate drains the node, runs its steps, and ends with the step after which it is back in service.
func nodeUpdate(t *model.Transition, run Runner, u Update, peers []string) []plan.Step {
	var drain []plan.Step
	if drains(t, u) {
		drain = append(drain, drainStep(u.Name, func(ctx context.Context) error { return run.Drain(ctx, t.APIServers(), u.Name, peers) }))
	}
	back := plan.Step{
		ID: NodeStep(u.Name, "ready"), Node: u.Name, Summary: "wait until it is healthy",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "health of " + u.Name}},
		Next:    seeStatus + "; `slipway ssh " + u.Name + "` opens a shell there",
		Run:     func(ctx context.Context) error { return run.AwaitNode(ctx, u.Work) },
	}
	if len(drain) > 0 || u.Uncordons {
		back.ID = NodeStep(u.Name, "uncordon"+u.suffix)
		back.Summary = "wait until it is healthy, and uncordon"
		back.Changes = append(back.Changes, plan.Change{
			Action: plan.Update, Subject: "Node " + u.Name, Detail: "slipway's own cordon is lifted",
		})
	}
	return plan.Groups(drain, u.Steps, []plan.Step{back})
}

// drains reports whether the node is emptied for its steps, which takes another node that its pods can go to.
func drains(t *model.Transition, u Update) bool {
	hasRoom := slices.ContainsFunc(t.Workers(), func(other *model.Work) bool { return canHostPodsOf(other, u.Work) })
	return len(u.Steps) > 0 && u.RunsPods() && hasRoom
}

// canHostPodsOf reports whether no taint keeps the other node's pods off the worker.
func canHostPodsOf(worker, other *model.Work) bool {
	repels := func(taint config.Taint) bool {
		return taint.Effect != "PreferNoSchedule" && !slices.Contains(other.Pool.Taints, taint)
	}
	return worker != other && !slices.ContainsFunc(worker.Pool.Taints, repels)
}

// workloadSteps follow the nodes' uncordons, since some pods can run only there.
func workloadSteps(t *model.Transition, run Runner, batch []Update) []plan.Step {
	var steps []plan.Step
	for _, u := range batch {
		if drains(t, u) || u.Uncordons {
			step := workloadsStep(u.Name, func(ctx context.Context) error { return run.AwaitWorkloads(ctx, t.APIServers(), u.Name) })
			step.ID += u.suffix
			steps = append(steps, step)
		}
	}
	return steps
}

func drainStep(node string, run func(context.Context) error) plan.Step {
	return plan.Step{
		ID: NodeStep(node, "drain"), Node: node, Summary: "cordon and drain",
		Effect:     plan.Effect{Verb: "Drains"},
		Changes:    []plan.Change{{Action: plan.Drain, Subject: node, Detail: "its pods are evicted as their disruption budgets allow"}},
		Disruption: "the node's pods are evicted and lose their emptyDir volumes; those that can, move to other nodes",
		Next:       "make room for those pods, relax their budget or raise updates.drainTimeout; then run the command again",
		Run:        run,
	}
}

func workloadsStep(node string, run func(context.Context) error) plan.Step {
	return plan.Step{
		ID: NodeStep(node, "workloads"), Node: node, Summary: "wait until what was evicted is as ready as it was",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "workloads evicted from " + node}},
		Run:     run,
	}
}
