package reconcile

import (
	"slices"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// phases holds the steps that whole phases wait for.
type phases struct {
	state, saving, bastion []string
	// preparation is all that comes before a restore's outage, and outage the steps that stop the cluster and replace its data.
	preparation, outage []string

	// copyFirst is set if nothing may be done until the copies of the state have been compared with it.
	// beforeCopy holds the steps that the copy itself waits for, which are exempt.
	copyFirst  bool
	beforeCopy map[string]bool
	// beforeRestored is set in a restore. It holds the steps that must run before the API answers with the restored data.
	beforeRestored map[string]bool
}

// inPhases returns the stage's own steps, each of which waits for the phases before its own.
// It adds the step that copies the state once that is saved, and the one that ends a restore.
func (b *builder) inPhases(saving, others []plan.Step) []plan.Step {
	copying := b.copySteps(saving)
	steps := slices.Concat(saving, copying, others, b.restoredSteps())

	p := phases{
		state:       b.stateID(),
		saving:      plan.IDs(slices.Concat(saving, copying)),
		bastion:     b.machineID(infra.Bastion),
		preparation: idsIn(steps, plan.Saving, plan.Provisioning, plan.Preparing),
		outage:      idsIn(steps, plan.Stopping),
		copyFirst:   b.copiesUnread(),
		beforeCopy:  plan.Ancestors(steps, plan.IDs(copying)...),
	}
	if b.Stage.Restore != nil {
		p.beforeRestored = plan.Ancestors(steps, restoredStep)
	}

	var ordered, afterRestore []plan.Step
	for _, step := range steps {
		step.After = slices.Concat(step.After, p.prerequisites(step))
		if !p.followsRestore(step) {
			ordered = append(ordered, step)
			continue
		}
		// To restore again would undo whatever has been written since.
		step.Next = "the data is restored; see slipway status, then run slipway apply"
		afterRestore = append(afterRestore, step)
	}
	return append(ordered, afterRestore...)
}

// prerequisites returns what a step waits for by its phase.
func (p phases) prerequisites(step plan.Step) []string {
	var ids []string
	switch step.Phase {
	case plan.Saving:
	case plan.Provisioning, plan.Verifying:
		// Every choice is saved before anything is made from it.
		ids = p.state
	case plan.Preparing:
		ids = p.state
		if step.Node != "" {
			// Making the bastion anew breaks every connection through it.
			ids = slices.Concat(ids, p.bastion)
		}
	case plan.Stopping:
		// Nothing stops while a machine or a program that the cluster will need is still to arrive.
		ids = p.preparation
	case plan.Changing:
		// No node gets a key that slipway recover could not find on the control planes.
		ids = slices.Concat(p.saving, p.bastion, p.outage)
	}
	return slices.Concat(ids, idIf(p.copyFirst && !p.beforeCopy[step.ID], CopyStep), idIf(p.followsRestore(step), restoredStep))
}

// followsRestore reports whether the step of a restore is one that apply could do as well, once the data is in.
func (p phases) followsRestore(step plan.Step) bool {
	needsCluster := step.Phase == plan.Changing || step.Phase == plan.Verifying
	return p.beforeRestored != nil && needsCluster && !p.beforeRestored[step.ID]
}

func idsIn(steps []plan.Step, phases ...plan.Phase) []string {
	var ids []string
	for _, step := range steps {
		if slices.Contains(phases, step.Phase) {
			ids = append(ids, step.ID)
		}
	}
	return ids
}
