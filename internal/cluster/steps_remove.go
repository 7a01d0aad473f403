package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

func leaveStep(name string) string { return nodeStep(name, distro.Etcd+"/leave") }

// removalSteps takes the nodes out through control planes that stay. The caller chains the steps.
func (c *Cluster) removalSteps(leavers []*leaver, controlPlanes []string) []plan.Step {
	var steps []plan.Step
	for i, l := range leavers {
		steps = append(steps, c.removalOf(l, leavers[i:], controlPlanes)...)
	}
	return steps
}

// removalOf ends with the record, so that a run which is cut short finds the node again. remaining starts with l.
func (c *Cluster) removalOf(l *leaver, remaining []*leaver, controlPlanes []string) []plan.Step {
	var steps []plan.Step
	inAPI := c.hasKubelet(l.Pool.Roles) && len(controlPlanes) > 0
	// A machine may shut slipway out and still run its pods. A drain passes over a Node that is not Ready.
	if inAPI && !errors.Is(l.away, errNotRunning) {
		steps = append(steps, c.finalDrainStep(l, controlPlanes), c.workloadsMoveStep(l, controlPlanes))
	}
	if inAPI {
		steps = append(steps, c.volumesStep(l, controlPlanes))
	}
	if l.Has(config.Etcd) {
		steps = append(steps, c.leaveStep(l, remaining))
	} else {
		steps = append(steps, c.retireStep(l))
	}
	if l.borrowed && l.away == nil {
		steps = append(steps, c.uninstallStep(l.Name))
	}
	forget := plan.Step{
		ID: nodeStep(l.Name, "forget"), Node: l.Name, Summary: "delete the Node and its record",
		Changes: []plan.Change{{Action: plan.Delete, Subject: "node " + l.Name}},
		Next:    "see slipway status, then run the command again",
		Run: func(ctx context.Context) error {
			if inAPI {
				if err := c.withAPIOf(ctx, controlPlanes, "the API to delete Node "+l.Name, l.deleteNode); err != nil {
					return err
				}
			}
			return c.ledger.write(ctx, func(r *record) {
				r.forget(l.Name)
				r.keepPin(l.Name, l.pin)
			})
		},
	}
	return slices.Concat(steps, c.observedMachine(l.Name).Removal, []plan.Step{forget})
}

// keepPin holds a host to its key until it is recorded again. A zero pin is not kept.
func (r *record) keepPin(name string, pin infra.Identity) {
	if pin.HostKey != "" {
		r.Infra.Cleaned = writable(r.Infra.Cleaned)
		r.Infra.Cleaned[name] = pin
	}
}

// finalDrainStep evicts nothing from a node whose volumes would stop its removal.
func (c *Cluster) finalDrainStep(l *leaver, controlPlanes []string) plan.Step {
	step := c.drainStep(l.Name, controlPlanes)
	drain := step.Run
	step.Run = func(ctx context.Context) error {
		if err := c.checkVolumes(ctx, l, controlPlanes); err != nil {
			return err
		}
		return drain(ctx)
	}
	return step
}

// deleteNode keeps the record of the drain for a node that returns, since some workloads may be waiting for that.
func (l *leaver) deleteNode(ctx context.Context, client api) error {
	if err := client.DeleteNode(ctx, l.Name); err != nil {
		return err
	}
	if l.returns {
		return client.NoteReplaced(ctx, l.Name)
	}
	return client.ForgetDrain(ctx, l.Name)
}

func (c *Cluster) retireStep(l *leaver) plan.Step {
	step := plan.Step{
		ID: nodeStep(l.Name, "retire"), Node: l.Name, Summary: "take out of service",
		Changes: []plan.Change{{Action: plan.Update, Subject: "node " + l.Name, Detail: "marked as leaving; from here it cannot come back"}},
		Next:    "run the command again",
		Run:     func(ctx context.Context) error { return c.retire(ctx, l) },
	}
	if l.server != nil && l.Has(config.ControlPlane) {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Delete, Subject: distro.APIServer})
		step.Disruption = "clients move to the other API servers"
	}
	return step
}

// retire stops the API server while its etcd still answers, so that it hands its clients over.
// A Supervisor stops too, or it would join etcd again.
func (c *Cluster) retire(ctx context.Context, l *leaver) error {
	err := c.ledger.write(ctx, func(r *record) { r.edit(l.Name, func(n *nodeRecord) { n.Leaving = true }) })
	if err != nil || l.server == nil {
		return err
	}
	return c.installer(l.Name).Stop(ctx, l.server)
}

// leaveStep retires an etcd member only once its seat can be spared, and then takes that away.
func (c *Cluster) leaveStep(l *leaver, remaining []*leaver) plan.Step {
	step := c.retireStep(l)
	step.ID, step.Summary = leaveStep(l.Name), "take out of service, and out of etcd"
	step.Changes = append(step.Changes, plan.Change{Action: plan.Delete, Subject: "etcd member " + l.Name})
	step.Next = "see slipway status and bring the other etcd members back, then run the command again"
	// Those that are next to go and already unwell are no reason to wait, as long as quorum holds.
	excused := []string{l.Name}
	for _, other := range remaining {
		if !other.sound {
			excused = append(excused, other.Name)
		}
	}
	step.Run = func(ctx context.Context) error {
		return wait.Until(ctx, "etcd to let "+l.Name+" go", quorumLimit, func(ctx context.Context) error { return c.leave(ctx, l, excused) })
	}
	return step
}

// leave succeeds only once it finds the seat gone and quorum whole, so it is called until then.
func (c *Cluster) leave(ctx context.Context, l *leaver, excused []string) error {
	council, err := c.convene(ctx, excused...)
	if err != nil {
		return err
	}
	seat, seated := c.ledger.read().seatOf(l.Name, council.roster)
	if !council.spares(seat, l.sound && seated) {
		return errors.Join(append([]error{errors.New("too few of the other members are healthy")}, council.ailing...)...)
	}
	if err := c.retire(ctx, l); err != nil || !seated {
		return err
	}
	if l.away == nil {
		if err := c.stepDown(ctx, l.Name, council); err != nil {
			return err
		}
	}
	return errors.Join(fmt.Errorf("member %s is still listed", seat.ID), council.any().Remove(ctx, seat.ID))
}

// stepDown has the machine's member, if it leads, hand over to a healthy one.
func (c *Cluster) stepDown(ctx context.Context, machine string, council *council) error {
	member, err := c.access.Etcd(machine)
	if err != nil {
		return err
	}
	if status, _ := member.Status(ctx); status == nil || !status.Leader {
		return nil
	}
	return member.MoveLeader(ctx, slices.Min(slices.Collect(maps.Keys(council.healthy))))
}

// evictionSteps run beside the stage's own: after the repairs that quorum may need, and before any other change to etcd.
func (p *planner) evictionSteps() []plan.Step {
	// A seat is freed first, since the API may come back only with the stage's own steps.
	var seats, rest []plan.Step
	for _, step := range p.removalSteps(p.stage.evicted, p.controlPlanes()) {
		if step.ID == leaveStep(step.Node) {
			seats = append(seats, step)
		} else {
			rest = append(rest, step)
		}
	}
	after := []string{recordStep}
	for _, m := range p.members {
		if !m.serves(distro.Etcd) && !p.joins(m) {
			after = append(after, m.step(distro.Etcd))
		}
	}
	for i := range seats {
		seats[i].After, after = after, append(slices.Clone(after), seats[i].ID)
	}
	after = append(after, p.needed(distro.APIServer)...)
	for i := range rest {
		if rest[i].ID == nodeStep(rest[i].Node, "drain") {
			after = slices.Concat(after, p.newWorkerSteps())
		}
		rest[i].After, after = after, []string{rest[i].ID}
	}
	return append(seats, rest...)
}

// newWorkerSteps are those after which the workers that the stage adds can take pods.
func (p *planner) newWorkerSteps() []string {
	var ids []string
	for _, m := range p.takers() {
		if _, known := p.before.Nodes[m.Name]; !known {
			ids = append(ids, m.step(distro.Kubelet), registerStep(m.Name), nodeStep(m.Name, "admit"))
		}
	}
	return ids
}

// afterEvictions returns what a change to the member's etcd must wait for. A repair waits for nothing.
func (p *planner) afterEvictions(m *member) []string {
	var ids []string
	for _, l := range p.stage.evicted {
		if m.serves(distro.Etcd) || p.joins(m) {
			ids = append(ids, leaveStep(l.Name))
		}
	}
	return ids
}
