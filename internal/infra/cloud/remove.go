package cloud

import (
	"context"
	"slices"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Remove implements infra.Provider. The bastion goes with the last machine that needs it.
func (p *Provider) Remove(name string) []plan.Step {
	e := p.seen
	m := e.machine(name)
	if m == nil {
		return nil
	}
	steps := []plan.Step{e.removal(infra.MachineStep(name)+"/remove", m)}
	hidden := slices.DeleteFunc(slices.Clone(e.machines), func(other *machine) bool { return !other.Private && !other.wanted.Private })
	last := m.Private && !slices.ContainsFunc(hidden, func(other *machine) bool { return other.pool != nil || other.Node > name })
	// A bastion that this run makes is not in the observation, so it stays on record for the next run to remove.
	if b := e.machine(bastionSlot); last && b != nil && b.pool != nil && b.status != infra.Absent && b.outdated == "" {
		steps = append(steps, e.bastionRemoval(infra.MachineStep(bastionSlot)+"/remove", name)...)
		steps[1].After = []string{steps[0].ID}
	}
	return steps
}

func (e *estate) removal(id string, m *machine) plan.Step {
	step := Delete(id, "server "+e.account.Name(m.Slot), func(ctx context.Context) error { return e.driver.Remove(ctx, &m.Machine) })
	if step.Node = m.Node; m.Server != nil && m.Slot != bastionSlot {
		step.Disruption = "all data on the machine is lost"
	}
	return step
}

// bastionRemoval follows the removal of that machine, if any, which is then still on record.
func (e *estate) bastionRemoval(id, removed string) []plan.Step {
	step := e.removal(id, e.machine(bastionSlot))
	remove := step.Run
	step.Run = func(ctx context.Context) error {
		// Dead machines leave first, whatever their names, and the others must still be reached.
		for name := range e.Ledger.Read().Machines {
			if m := e.machine(name); m != nil && m.Private && m.Server != nil && name != removed {
				return nil
			}
		}
		if err := remove(ctx); err != nil {
			return err
		}
		return e.Ledger.Write(ctx, func(r *infra.Record) { r.Bastion = infra.Identity{} })
	}
	return []plan.Step{step}
}
