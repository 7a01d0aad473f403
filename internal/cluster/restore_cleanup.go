package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/plan"
)

// Once a restore is done, the cluster still holds Nodes and statuses from the snapshot. Cleaning those up takes writes to
// the API, which the snapshot's own webhooks and policies may block. So the record notes that the clean-up is due, and
// whichever plan comes next finishes it.

const (
	staleNodesStep = "cluster/restore/nodes"
	freshPodsStep  = "cluster/restore/addons"

	forRestoredData = "for the restored data"
)

// cleansUp reports whether the stage has a restore's clean-up to do.
func (p *planner) cleansUp() bool {
	return p.previous == nil && (p.stage.restores || p.before.CleanupDue)
}

// cleanupRestarts adds the services that may still act on what they knew before an earlier restore.
func cleanupRestarts(reasons map[string]string) map[string]string {
	reasons = writable(reasons)
	reasons[distro.Kubelet], reasons[distro.Proxy] = forRestoredData, forRestoredData
	return reasons
}

// withCleanup deletes stale Nodes before the steps make any, and restarts slipway's own pods after them.
func (p *planner) withCleanup(steps []plan.Step) []plan.Step {
	if !p.cleansUp() {
		return steps
	}
	for i, step := range steps {
		if p.makesNode(step) {
			steps[i].After = append(slices.Clone(step.After), staleNodesStep)
		}
	}
	steps = append(steps, p.staleNodesStep())
	return append(steps, p.freshPodsStep(plan.IDs(steps)))
}

// makesNode reports whether the step may make a Node, whose name the snapshot may still have.
func (p *planner) makesNode(step plan.Step) bool {
	m := p.member(step.Node)
	startsAgent := m != nil && p.traits.RegistersNodes && m.onlyWorks() && step.ID == m.step(distro.Kubelet)
	return startsAgent || step.ID == registerStep(step.Node)
}

func (p *planner) staleNodesStep() plan.Step {
	step := plan.Step{
		ID: staleNodesStep, Summary: "delete the snapshot's Nodes that the cluster no longer has",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "Nodes", Detail: plan.Unknown}},
	}
	step = p.apiStep(step, "the removal of stale Nodes", func(ctx context.Context, client api) error {
		live, err := client.Nodes(ctx)
		for name, n := range live {
			if p.stale(n) {
				err = errors.Join(err, client.DeleteNode(ctx, name))
			}
		}
		return err
	})
	// A Node that is registered before its kubelet starts waits for this step, and may hold up its own API server meanwhile.
	if slices.ContainsFunc(p.members, func(m *member) bool { return m.registersFirst }) {
		step.After = []string{recordStep}
	}
	return step
}

// stale reports whether a Node has no machine, or has a pod range that is no longer its own and cannot be edited.
func (p *planner) stale(n *kube.Node) bool {
	m := p.member(n.Name)
	if m == nil || !m.RunsPods() {
		return p.hasNoMachine(n)
	}
	if p.traits.RegistersNodes && m.Pool.JoinsItself() && m.status == infra.Absent {
		// The Node's old machine chose its own password, which goes with the Node.
		return true
	}
	return m.PodRange.IsValid() && n.Spec.PodCIDR != "" && n.Spec.PodCIDR != m.PodRange.String()
}

// hasNoMachine decides for a Node that is not among the plan's members.
func (p *planner) hasNoMachine(n *kube.Node) bool {
	_, recorded := p.before.Nodes[n.Name]
	switch {
	case p.stage.newMachines:
		return true
	case !kube.Registered(n): // it joined by itself and was never adopted, so it may well be alive
		return false
	case p.stage.restores:
		return true
	default: // a recorded node is being removed, in good order, by other steps
		return !recorded
	}
}

// freshPodsStep also keeps the wait for readiness from believing the statuses in the snapshot.
func (p *planner) freshPodsStep(after []string) plan.Step {
	return plan.Step{
		ID: freshPodsStep, Summary: "restart the cluster's own pods", After: after,
		Changes: []plan.Change{{Action: plan.Restart, Subject: "slipway's Deployments and DaemonSets"}},
		Next:    "see slipway status, then apply again",
		Run: func(ctx context.Context) error {
			manifests, err := p.manifests()
			if err != nil {
				return err
			}
			for _, m := range manifests {
				restart := func(ctx context.Context, client api) error { return p.restartPods(ctx, client, m, manifests) }
				if err := p.withAPI(ctx, "the API to restart "+m.Title, restart); err != nil {
					return err
				}
			}
			if p.blocked.Load() {
				return nil
			}
			return p.ledger.write(ctx, func(r *record) { r.CleanupDue = false })
		},
	}
}

func (p *planner) restartPods(ctx context.Context, client api, m ownManifest, all []ownManifest) error {
	if i := slices.IndexFunc(all, func(other ownManifest) bool { return other.Name == m.After }); i >= 0 {
		if err := all[i].healthy(ctx, client.API); err != nil {
			return err
		}
	}
	var failures []error
	for _, object := range m.objects {
		err := client.Restart(ctx, object, fmt.Sprint("restore-", p.ledger.read().RestoredRevision))
		if kube.WebhookDown(err) {
			// Its pods need no restart to work, but its status may still be the snapshot's.
			err = client.PodsReady(ctx, object)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// despiteWebhooks lets a restore go on without a write that one of the backup's own webhooks blocks, since that may never answer.
func (p *planner) despiteWebhooks(subject string, work func(context.Context, api) error) func(context.Context, api) error {
	return func(ctx context.Context, client api) error {
		err := work(ctx, client)
		if !p.stage.restores || !kube.WebhookDown(err) {
			return err
		}
		p.blocked.Store(true)
		p.options.Log.Warn("the restore goes on without "+subject+"; repair or delete the webhook, then run slipway apply", "cause", headline(err))
		return nil
	}
}
