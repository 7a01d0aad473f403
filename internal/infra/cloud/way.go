package cloud

import (
	"slices"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// way is the part of a plan that leads to the machines which already run.
type way struct {
	steps  []plan.Step
	behind []string
}

// Reopening implements infra.Reopener.
func (p *Provider) Reopening() ([]plan.Step, []string) { return p.way.steps, p.way.behind }

// wayIn takes the driver's steps. It makes no node and no load balancer.
func (e *estate) wayIn(shared []plan.Step) (w way) {
	early := prerequisites(shared, true)
	w.steps = slices.DeleteFunc(slices.Clone(shared), func(step plan.Step) bool { return !slices.Contains(early, step.ID) })
	repairs := slices.ContainsFunc(w.steps, func(step plan.Step) bool {
		return slices.ContainsFunc(step.Changes, func(change plan.Change) bool { return change.Action != plan.Create })
	})
	var bastion []plan.Step
	if m := e.machine(bastionSlot); m != nil && m.pool != nil && m.identity.PrivateAddress != "" {
		bastion = e.machineSteps(m, prerequisites(shared, false))
	}
	w.steps = append(w.steps, bastion...)
	for _, m := range e.machines {
		if m.status != infra.Running || m.Slot == bastionSlot {
			continue
		}
		own := e.machineSteps(m, prerequisites(shared, m.Private))
		if w.steps = append(w.steps, own...); repairs || len(own) > 0 || m.Private && len(bastion) > 0 {
			w.behind = append(w.behind, m.Node)
		}
	}
	return w
}
