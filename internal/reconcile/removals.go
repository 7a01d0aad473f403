package reconcile

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// RemovalSteps returns the steps that remove the nodes, using the API of the given control planes. The caller chains them in order.
func RemovalSteps(run DrainRunner, removals model.Removals, controlPlanes []string) []plan.Step {
	var steps []plan.Step
	for _, r := range removalsOf(run, removals, controlPlanes) {
		steps = slices.Concat(steps, r.drain, r.volumes, []plan.Step{r.retire}, r.rest)
	}
	return steps
}

// removal holds the steps of one node, in their order. It ends with the state, so that a run which is cut short finds the node again.
type removal struct {
	*model.Removal
	drain, volumes []plan.Step
	retire         plan.Step
	rest           []plan.Step
}

func removalsOf(run DrainRunner, removals model.Removals, controlPlanes []string) []removal {
	var all []removal
	for i, r := range removals.Nodes {
		steps := removal{Removal: r, retire: retireStep(run, r, removals.Nodes[i+1:])}
		if r.HasKubelet && len(controlPlanes) > 0 {
			checkVolumes := func(ctx context.Context) error { return run.CheckVolumes(ctx, controlPlanes, r.Name, removals.Claims) }
			steps.drain = finalDrainSteps(run, r, controlPlanes, checkVolumes)
			steps.volumes = []plan.Step{volumesStep(r, removals.Claims, checkVolumes)}
		}
		steps.rest = append(machineRemovalSteps(run, r), plan.Step{
			ID: NodeStep(r.Name, "forget"), Node: r.Name, Summary: "delete the Node and its record", Effect: removesNode,
			Changes: []plan.Change{{Action: plan.Delete, Subject: "node " + r.Name}},
			Next:    seeStatus,
			Run:     func(ctx context.Context) error { return run.Forget(ctx, controlPlanes, r) },
		})
		all = append(all, steps)
	}
	return all
}

// finalDrainSteps come before anything of a node is destroyed, so that it can still take its pods back.
// A machine may shut slipway out and still run its pods, so only one that is known to be down is not drained.
// The drain itself passes over a Node that is not Ready.
func finalDrainSteps(run DrainRunner, r *model.Removal, controlPlanes []string, checkVolumes func(context.Context) error) []plan.Step {
	if errors.Is(r.Unreachable, model.ErrNotRunning) {
		return nil
	}
	drain := drainStep(r.Name, func(ctx context.Context) error {
		// Nothing is evicted from a node whose volumes would stop its removal.
		if err := checkVolumes(ctx); err != nil {
			return err
		}
		return run.Drain(ctx, controlPlanes, r.Name, nil)
	})
	moved := workloadsStep(r.Name, func(ctx context.Context) error { return run.AwaitMoved(ctx, controlPlanes, r) })
	return []plan.Step{drain, moved}
}

// volumesStep is the last check before a node's data is lost. It follows the drain, after which no volume is made there.
func volumesStep(r *model.Removal, claims model.Claims, run func(context.Context) error) plan.Step {
	step := plan.Step{
		ID: NodeStep(r.Name, "volumes"), Node: r.Name, Summary: "check which claims lose their data",
		Changes: append(claims.Changes(r.Name), plan.Change{Action: plan.Verify, Subject: "volumes on " + r.Name}),
		Next:    seeStatus,
		Run:     run,
	}
	if len(claims.ByNode[r.Name]) > 0 {
		step.Disruption = "pods that use these claims do not get their data back"
	}
	return step
}

// retireStep takes the node out of service for good, and out of etcd. later are the nodes that are removed after it.
func retireStep(run DrainRunner, r *model.Removal, later []*model.Removal) plan.Step {
	step := plan.Step{
		ID: NodeStep(r.Name, "retire"), Node: r.Name, Summary: "take out of service",
		Changes: []plan.Change{{
			Action: plan.Update, Subject: "node " + r.Name, Detail: "marked as leaving; from here it cannot come back",
		}},
		Next: "run the command again",
		Run:  func(ctx context.Context) error { return run.Retire(ctx, r) },
	}
	if r.Server != nil && r.Has(config.ControlPlane) {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Stop, Subject: distro.APIServer})
		step.Disruption = "clients move to the other API servers"
	}
	if !r.Has(config.Etcd) {
		return step
	}
	// Members that are next to go and already unwell are no reason to wait, as long as quorum holds.
	excused := model.Removals{Nodes: later}.Where(func(other *model.Removal) bool { return !other.Works }).Names()
	step.ID = leaveStep(r.Name)
	step.Summary = "take out of service, and out of etcd"
	step.Changes = append(step.Changes, plan.Change{Action: plan.Delete, Subject: "etcd member " + r.Name})
	step.Next = again("see slipway status and bring the other etcd members back")
	step.Run = func(ctx context.Context) error { return run.LeaveEtcd(ctx, r, excused) }
	return step
}

// machineRemovalSteps clean a host of the user's, or delete a provider's machine.
func machineRemovalSteps(run DrainRunner, r *model.Removal) []plan.Step {
	if r.UserOwned && r.Unreachable == nil {
		return []plan.Step{Uninstall(run, r.Name)}
	}
	return slices.Clone(r.DeleteMachine)
}

// Uninstall returns the step that takes the cluster off one machine. It leaves the Node and any etcd member to other steps.
func Uninstall(run DrainRunner, machine string) plan.Step {
	return plan.Step{
		ID: NodeStep(machine, "uninstall"), Node: machine, Summary: "remove what slipway installed on the host",
		Changes: []plan.Change{
			{Action: plan.Delete, Subject: "services, programs, keys and network rules"},
			{Action: plan.Delete, Subject: "pods, images and etcd's data", Detail: "mounted volumes are unmounted, never emptied"},
		},
		Next: again("fix the cause"),
		Run:  func(ctx context.Context) error { return run.Uninstall(ctx, machine) },
	}
}

// deadRemovalSteps run beside the stage's own. The dead leave etcd first, once the repairs that quorum may need are done,
// because the API may come back only with the stage's own steps. All else waits for the API.
//
// A node that still runs pods goes last, after the steps in nodeWork, so that it is never out of service together with another.
func (b *builder) deadRemovalSteps(nodeWork []string) []plan.Step {
	var leaveEtcd, idle, serving []plan.Step
	for _, r := range removalsOf(b.run, b.Stage.RemoveDead, b.APIServers()) {
		own := slices.Concat(plan.After(b.newWorkersID(), r.drain...), r.volumes)
		if r.Has(config.Etcd) {
			leaveEtcd = append(leaveEtcd, r.retire)
		} else {
			own = append(own, r.retire)
		}
		own = append(own, r.rest...)
		if len(r.drain) > 0 && b.mayRunPods(r.Name) {
			serving = append(serving, plan.After(nodeWork, own...)...)
		} else {
			idle = append(idle, own...)
		}
	}
	steps := slices.Concat(leaveEtcd, plan.After(b.everywhereID(distro.APIServer), slices.Concat(idle, serving)...))
	return plan.Sequence(plan.After(b.etcdRepairsID(), steps...)...)
}

// mayRunPods reports whether the node's Node is Ready, or the API could not say.
func (b *builder) mayRunPods(name string) bool {
	return b.API == nil || kubeobj.NodeReady(b.API.Nodes[name]) == nil
}

// newWorkersID names the steps after which the workers that the stage adds can take pods.
func (b *builder) newWorkersID() []string {
	var ids []string
	for _, w := range b.Workers() {
		if !b.Before.HasNode(w.Name) {
			ids = slices.Concat(ids, serviceID(w, distro.Kubelet), b.registerID(w), b.admitID(w))
		}
	}
	return ids
}
