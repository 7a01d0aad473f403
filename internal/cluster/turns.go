package cluster

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// heldServices returns those that wait for the node's turn out of service: a serving kubelet or runtime whose
// programs or resource managers change, and whatever follows them.
// The control plane is not held, since no kubelet may be newer than it.
func (m *member) heldServices() map[string]bool {
	held := map[string]bool{}
	for _, d := range m.deltas {
		switch name := d.Service.Name; {
		case d.Service.Is(distro.Kubelet) && len(d.Changes) > 0 && !m.serving[name]:
			// The node serves nobody, and its static pods may need this kubelet.
			return nil
		case (d.Service.Is(distro.Kubelet) || name == distro.RuntimeService) && d.NeedsDrain() && m.serving[name]:
			held[name] = true
		}
	}
	if held[distro.Kubelet] && m.serving[distro.RuntimeService] {
		// New settings can wait until the node is empty, and has the pause image that they name.
		held[distro.RuntimeService] = true
	}
	for known := 0; known < len(held); {
		known = len(held)
		for _, d := range m.deltas {
			if s := d.Service; s.Pod == "" && s.Name != distro.ImagesService && slices.ContainsFunc(s.After, func(name string) bool { return held[name] }) {
				held[s.Name] = true
			}
		}
	}
	return held
}

// withTurns moves the steps of held services to their nodes' turns, which follow all the others.
func (p *planner) withTurns(steps []plan.Step) []plan.Step {
	held := map[string]bool{}
	for _, m := range p.members {
		for name := range m.held {
			held[nodeStep(m.Name, name)] = true
		}
	}
	var free []plan.Step
	work, after := map[string][]plan.Step{}, []string{recordStep, certificatesStep, infra.BalancerStep}
	for _, step := range steps {
		if held[step.ID] {
			work[step.Node] = append(work[step.Node], step)
			continue
		}
		step.After = slices.DeleteFunc(slices.Clone(step.After), func(id string) bool { return held[id] })
		free, after = append(free, step), append(after, step.ID)
	}
	turns := p.turnSteps(work, after)
	if len(turns) > 0 {
		p.firstTurn = turns[0].ID
	}
	return append(free, turns...)
}

// turnSteps takes each node that has work out of service for it, and waits for it and its workloads before the next.
// Nodes that an earlier run left cordoned go first, with or without work, so that the others' pods have room.
func (p *planner) turnSteps(work map[string][]plan.Step, after []string) []plan.Step {
	queue := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return len(work[m.Name]) == 0 && !m.cordoned && !m.returning })
	rank := func(m *member) int {
		return slices.Index([]bool{len(work[m.Name]) == 0, m.cordoned, p.traits.UpgradesInOnePiece && m.Has(config.Etcd), !m.onlyWorks(), true}, true)
	}
	slices.SortStableFunc(queue, func(a, b *member) int { return cmp.Compare(rank(a), rank(b)) })
	// One worker always stays, or disruption budgets would hold every drain.
	width := min(p.config.Updates.MaxUnavailable, len(p.takers())-1)
	var steps []plan.Step
	for _, batch := range inBatches(queue, width) {
		var names, ends []string
		for _, m := range batch {
			names = append(names, m.Name)
		}
		for _, m := range batch {
			turn := p.turn(m, work[m.Name], after, names)
			steps, ends = append(steps, turn...), append(ends, turn[len(turn)-1].ID)
		}
		after = slices.Clone(ends)
		// An evicted pod may find room only on another node of the batch, so these wait until all are back.
		for _, m := range batch {
			if p.drains(m, work[m.Name]) || m.cordoned {
				workloads := p.workloadsReturnStep(m.Name, p.apiServers)
				workloads.After = ends
				steps, after = append(steps, workloads), append(after, workloads.ID)
			}
		}
	}
	return steps
}

// drains reports whether the node is emptied for the work, which takes another node that its pods can go to.
func (p *planner) drains(m *member, work []plan.Step) bool {
	return len(work) > 0 && m.RunsPods() && slices.ContainsFunc(p.takers(), func(other *member) bool { return other.canRelieve(m) })
}

func (p *planner) turn(m *member, work []plan.Step, after, batch []string) []plan.Step {
	var steps []plan.Step
	drains := p.drains(m, work)
	if drains {
		drain := p.drainStep(m.Name, p.apiServers, batch...)
		drain.After, after = after, []string{drain.ID}
		steps = append(steps, drain)
	}
	back := p.returnStep(m, drains || m.cordoned)
	back.After = slices.Clone(after)
	for _, step := range work {
		step.After, back.After = slices.Concat(step.After, after), append(back.After, step.ID)
		steps = append(steps, step)
	}
	return append(steps, back)
}

// takers are the nodes that can take the pods of others.
func (p *planner) takers() []*member {
	return slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return !m.Has(config.Worker) || m.Pool.Name == leavingPool })
}

// canRelieve reports whether no taint keeps the other node's pods off this one.
func (m *member) canRelieve(other *member) bool {
	return m != other && !slices.ContainsFunc(m.Pool.Taints, func(t config.Taint) bool {
		return t.Effect != "PreferNoSchedule" && !slices.Contains(other.Pool.Taints, t)
	})
}

func (p *planner) returnStep(m *member, uncordons bool) plan.Step {
	step := plan.Step{
		ID: nodeStep(m.Name, "ready"), Node: m.Name, Summary: "wait until it is healthy",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "health of " + m.Name}},
		Next:    "see slipway status, then run the command again; `slipway ssh " + m.Name + "` opens a shell there",
		Run:     func(ctx context.Context) error { return p.awaitReturn(ctx, m) },
	}
	if uncordons {
		step.ID, step.Summary = nodeStep(m.Name, "uncordon"), "wait until it is healthy, and uncordon"
		step.Changes = append(step.Changes, plan.Change{Action: plan.Update, Subject: "Node " + m.Name, Detail: "slipway's own cordon is lifted"})
	}
	return step
}

func (p *planner) awaitReturn(ctx context.Context, m *member) error {
	for i := range m.services {
		if err := p.installer(m.Name).AwaitHealth(ctx, &m.services[i]); err != nil {
			return err
		}
	}
	if _, err := p.installer(m.Name).AwaitSteady(ctx, m.services, node.WatchTime); err != nil || !m.RunsPods() {
		return err
	}
	return p.withAPI(ctx, m.Name+" to be Ready", func(ctx context.Context, client api) error {
		err := p.kubeletReports(ctx, client, m)
		if err == nil {
			err = client.DaemonsRun(ctx, m.Name)
		}
		if err != nil {
			return err
		}
		return client.Uncordon(ctx, m.Name)
	})
}
