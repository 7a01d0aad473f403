package cluster

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

const bootLoginLimit = 3 * time.Minute

func nodeStep(name, part string) string { return "node/" + name + "/" + part }

// needed lists the steps to wait for before using a service: those on every node that has it.
// In a new cluster the first API server is enough.
func (p *planner) needed(service string) []string {
	var ids []string
	for _, m := range p.members {
		if m.service(service) != nil {
			ids = append(ids, m.step(service))
		}
	}
	if service == distro.APIServer && !p.before.holdsData() {
		return ids[:1]
	}
	return ids
}

func (p *planner) nodeSteps() []plan.Step {
	for _, m := range p.members {
		m.held = m.heldServices()
	}
	var steps []plan.Step
	for _, m := range p.members {
		if m.seen == nil {
			steps = append(steps, p.inspectStep(m))
		}
		if p.previous == nil {
			steps = append(steps, p.prepareSteps(m)...)
		}
		prerequisites := []string{
			recordStep, certificatesStep, infra.MachineStep(m.Name),
			nodeStep(m.Name, "inspect"), nodeStep(m.Name, "claim"), nodeStep(m.Name, "packages"),
		}
		// One transfer at a time on each node, so that what others wait for arrives first.
		lastSend := artifactsStep
		for _, d := range m.deltas {
			if len(d.Changes) == 0 {
				continue
			}
			if len(d.Programs) > 0 && !m.unseen() {
				send := p.sendStep(m, d)
				send.After = append([]string{lastSend}, prerequisites...)
				steps, lastSend = append(steps, send), send.ID
			}
			step := p.serviceStep(m, d)
			step.After = slices.Concat(step.After, prerequisites, p.rollOrder(m, d.Service))
			if d.Service.Is(distro.Etcd) {
				step.After = append(step.After, p.afterEvictions(m)...)
				if p.joins(m) {
					steps = append(steps, p.joinStep(m, &step))
				}
			}
			steps = append(steps, step)
		}
	}
	return p.withTurns(steps)
}

func (p *planner) inspectStep(m *member) plan.Step {
	return plan.Step{
		ID: nodeStep(m.Name, "inspect"), Node: m.Name, Summary: "log in and read the machine",
		After:   []string{infra.MachineStep(m.Name), certificatesStep},
		Changes: []plan.Change{{Action: plan.Verify, Subject: "host key"}},
		Next:    "check that the machine boots and runs sshd, then apply again",
		Run: func(ctx context.Context) error {
			if err := p.awaitLogin(ctx, m.Name, bootLoginLimit); err != nil {
				return err
			}
			if err := p.conn(m.Name).AwaitBoot(ctx); err != nil {
				return err
			}
			if err := p.learnFacts(ctx, m, bootLoginLimit); err != nil {
				return err
			}
			services, err := p.distro.Services(p.draft.final(p.ledger.read()), m.Node)
			if err != nil {
				return err
			}
			if m.seen, err = node.Observe(ctx, p.conn(m.Name), services); err != nil {
				return err
			}
			if err := p.refuseLostData(m, services, m.seen); err != nil {
				return err
			}
			return p.lateCheck(ctx, m, services)
		},
	}
}

func (p *planner) sendStep(m *member, d node.Delta) plan.Step {
	step := plan.Step{
		ID: nodeStep(m.Name, d.Service.Name+"/send"), Node: m.Name,
		Next: "check the machine's free disk space, then apply again",
		Run:  func(ctx context.Context) error { return p.send(ctx, m, d.Service.Name) },
	}
	var names []string
	for _, program := range d.Programs {
		names = append(names, path.Base(program.Path))
		step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: "staged " + path.Base(program.Path)})
	}
	if len(names) > 3 {
		names = append(names[:1], "and what it runs")
	}
	step.Summary = "send " + strings.ReplaceAll(strings.Join(names, ", "), ", and", " and")
	return step
}

func (p *planner) serviceStep(m *member, d node.Delta) plan.Step {
	s := d.Service
	step := plan.Step{
		ID: nodeStep(m.Name, s.Name), Node: m.Name, Changes: d.Changes,
		After: []string{nodeStep(m.Name, s.Name+"/send")},
		Next:  "fix the cause, then apply again; `slipway ssh " + m.Name + "` opens a shell there",
		Run:   func(ctx context.Context) error { return p.converge(ctx, m, s.Name) },
	}
	switch {
	case m.unseen():
		step.Summary = "check " + s.Title + ", and repair it if it differs"
		step.Changes = []plan.Change{{Action: plan.Verify, Subject: s.Name, Detail: plan.Unknown, Basis: s.Revision()}}
	case d.Retired:
		step.Summary = "stop and remove " + s.Title
	case d.Fresh:
		step.Summary = "install " + s.Title
	case len(d.Changes) == 1 && d.Changes[0].Action == plan.Start:
		step.Summary = "start " + s.Title
	default:
		step.Summary = "update " + s.Title
	}
	if m.serving[s.Name] {
		step.Disruption = s.Disruption
	}
	if before := p.beforeStart(m, s); before != nil {
		step.Changes = append(slices.Clone(step.Changes), before.Change)
	}
	if len(d.Images) > 0 {
		step.After = append(step.After, artifactsStep)
	}
	for _, name := range s.After {
		step.After = append(step.After, nodeStep(m.Name, name))
		if name == distro.APIServer {
			// The API server may be away while etcd restarts. A leader would then exit, and its own change take the blame.
			step.After = append(step.After, p.needed(distro.Etcd)...)
		}
	}
	for _, name := range s.Needs {
		step.After = append(step.After, p.needed(name)...)
	}
	if first := p.needed(distro.APIServer)[0]; s.Name == distro.APIServer && !p.before.holdsData() && step.ID != first {
		// API servers that start together on an empty etcd race to write the same few hundred objects.
		step.After = append(step.After, first)
		if p.traits.ControllersFirst {
			step.After = append(step.After, p.needed(distro.ControllerManager)[0])
		}
	}
	if s.Is(distro.Kubelet) {
		step.After = append(step.After, infra.BalancerStep)
		// A kubelet that must itself start the API server cannot wait to be registered.
		if !p.traits.RegistersNodes && (m.registersFirst || slices.Contains(s.Needs, distro.APIServer)) {
			step.After = append(step.After, registerStep(m.Name))
		}
	}
	return p.sparingBystanders(step, m, s.Name)
}
