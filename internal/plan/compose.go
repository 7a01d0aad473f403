package plan

import "slices"

// After returns copies of the steps that also wait for those with the IDs.
func After(ids []string, steps ...Step) []Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].After = slices.Concat(steps[i].After, ids)
	}
	return steps
}

// Sequence returns copies of the steps in which each also waits for the one before it.
func Sequence(steps ...Step) []Step {
	var sequence []Step
	var previous []string
	for _, step := range steps {
		sequence = append(sequence, After(previous, step)...)
		previous = []string{step.ID}
	}
	return sequence
}

// Groups returns the steps of all groups, where each group waits for the whole of the last one before it that has steps.
func Groups(groups ...[]Step) []Step {
	var steps []Step
	var previous []string
	for _, group := range groups {
		steps = append(steps, After(previous, group...)...)
		if len(group) > 0 {
			previous = IDs(group)
		}
	}
	return steps
}

// InPhase returns copies of the steps with that phase.
func InPhase(phase Phase, steps ...Step) []Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Phase = phase
	}
	return steps
}

// Ancestors returns the IDs, and those of all steps that they wait for, directly or not.
func Ancestors(steps []Step, ids ...string) map[string]bool {
	after := map[string][]string{}
	for _, step := range steps {
		after[step.ID] = step.After
	}
	found := map[string]bool{}
	for queue := slices.Clone(ids); len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !found[id] {
			found[id] = true
			queue = append(queue, after[id]...)
		}
	}
	return found
}
