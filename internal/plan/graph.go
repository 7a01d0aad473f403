package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Add appends steps. Their After may name steps that are added later.
func (p *Plan) Add(steps ...Step) { p.Steps = append(p.Steps, steps...) }

// Empty reports whether there is nothing to do.
func (p *Plan) Empty() bool { return len(p.Steps) == 0 }

// FollowsFile reports whether the plan brings the cluster in line with the file, as a reboot or a destroy does not.
func (p *Plan) FollowsFile() bool { return p.Basis != "" }

// Seal checks that the plan can run: its IDs are distinct, each step that is waited for is in it, and there is no cycle.
// It also drops repeats from each After.
func (p *Plan) Seal() error {
	needs, err := p.resolve()
	if err != nil {
		return err
	}
	for i := range p.Steps {
		// A new slice, because steps often share one list.
		var after []string
		for _, j := range needs[i] {
			after = append(after, p.Steps[j].ID)
		}
		p.Steps[i].After = after
	}
	return nil
}

// resolve returns, for each step, the positions of the steps that must finish first.
func (p *Plan) resolve() ([][]int, error) {
	position := make(map[string]int, len(p.Steps))
	for i, s := range p.Steps {
		_, taken := position[s.ID]
		switch {
		case s.ID == "":
			return nil, fmt.Errorf("step %q has no ID", s.Summary)
		case taken:
			return nil, fmt.Errorf("step %s is in the plan twice", s.ID)
		case s.Run == nil:
			return nil, fmt.Errorf("step %s has nothing to run", s.ID)
		}
		position[s.ID] = i
	}
	needs := make([][]int, len(p.Steps))
	for i, s := range p.Steps {
		seen := make(map[int]bool, len(s.After))
		for _, id := range s.After {
			j, present := position[id]
			if !present {
				return nil, missingStep(s, id)
			}
			if !seen[j] {
				seen[j] = true
				needs[i] = append(needs[i], j)
			}
		}
	}
	if cycle := findCycle(needs); cycle != nil {
		ids := make([]string, len(cycle))
		for n, i := range cycle {
			ids[n] = p.Steps[i].ID
		}
		return nil, fmt.Errorf("steps form a cycle: %s", strings.Join(ids, " after "))
	}
	return needs, nil
}

// findCycle returns a path that ends where it starts, or nil.
func findCycle(needs [][]int) []int {
	entered, cleared := make([]bool, len(needs)), make([]bool, len(needs))
	var path []int
	var visit func(int) []int
	visit = func(i int) []int {
		if cleared[i] {
			return nil
		}
		path = append(path, i)
		if entered[i] {
			return path[slices.Index(path, i):]
		}
		entered[i] = true
		for _, j := range needs[i] {
			if cycle := visit(j); cycle != nil {
				return cycle
			}
		}
		path, cleared[i] = path[:len(path)-1], true
		return nil
	}
	for i := range needs {
		if cycle := visit(i); cycle != nil {
			return cycle
		}
	}
	return nil
}

// IDs lists the steps' IDs, for another step's After.
func IDs(steps []Step) (ids []string) {
	for _, step := range steps {
		ids = append(ids, step.ID)
	}
	return ids
}

// CheckComplete returns an error if one of the steps waits for a step that is neither among them nor in outside.
func CheckComplete(steps []Step, outside ...string) error {
	known := map[string]bool{}
	for _, id := range slices.Concat(IDs(steps), outside) {
		known[id] = true
	}
	for _, step := range steps {
		for _, id := range step.After {
			if !known[id] {
				return missingStep(step, id)
			}
		}
	}
	return nil
}

func missingStep(step Step, id string) error {
	return fmt.Errorf("step %s waits for %s, which is not in the plan", step.ID, id)
}
