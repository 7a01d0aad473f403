package cloud

import (
	"context"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// removalSteps delete one machine, and then the bastion if this was the last machine that needed it.
func (o *observed) removalSteps(m *machine) []plan.Step {
	deletion := o.deleteStep(infra.MachineStep(m.Node)+"/remove", m)
	// A bastion that this run makes is not in the observation, so it stays on record for the next run to remove.
	bastion := o.machine(bastionSlot)
	bastionStays := bastion == nil || !bastion.inFile() || bastion.status == infra.Absent || bastion.outdated != ""
	if bastionStays || !o.isLastPrivate(m) {
		return []plan.Step{deletion}
	}
	bastionDeletion := o.deleteBastionStep(infra.MachineStep(bastionSlot)+"/remove", m.Node)
	bastionDeletion.After = []string{deletion.ID}
	return []plan.Step{deletion, bastionDeletion}
}

// isLastPrivate reports whether every private machine has left the file, and this one comes last by name.
func (o *observed) isLastPrivate(m *machine) bool {
	for _, other := range o.machines {
		private := other.Private || other.wanted.Private
		if private && (other.inFile() || other.Node > m.Node) {
			return false
		}
	}
	return m.Private
}

func (o *observed) deleteStep(id string, m *machine) plan.Step {
	step := Delete(id, o.serverSubject(m), func(ctx context.Context) error { return o.snapshot.Remove(ctx, &m.Machine) })
	step.Node = m.Node
	if m.Server != nil && !m.isBastion() {
		step.Disruption = "all data on the machine is lost"
	}
	return step
}

// deleteBastionStep deletes the bastion and its record, unless a private machine still needs it by then.
// justDeleted names a machine, if any, that is gone but still on record.
func (o *observed) deleteBastionStep(id, justDeleted string) plan.Step {
	step := o.deleteStep(id, o.machine(bastionSlot))
	deleteServer := step.Run
	step.Run = func(ctx context.Context) error {
		// Dead machines leave first, whatever their names, and the others must still be reached.
		for name := range o.Store.Read().Machines {
			m := o.machine(name)
			if m != nil && m.Private && m.Server != nil && name != justDeleted {
				return nil
			}
		}
		if err := deleteServer(ctx); err != nil {
			return err
		}
		return o.Store.Write(ctx, func(r *infra.Record) { r.Bastion = infra.Identity{} })
	}
	return step
}
