package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"slipway/internal/plan"
)

// Plan is one that a command showed. Its assertions fail the test if a step that they name is missing.
type Plan struct {
	*plan.Plan
	t testing.TB
}

// Has reports whether the plan has the step.
func (p *Plan) Has(id string) bool { return slices.Contains(plan.IDs(p.Steps), id) }

// Step returns the step with that ID.
func (p *Plan) Step(id string) plan.Step {
	p.t.Helper()
	i := slices.Index(plan.IDs(p.Steps), id)
	if i < 0 {
		p.t.Fatalf("the plan has no step %s, only:\n  %s", id, strings.Join(plan.IDs(p.Steps), "\n  "))
		return plan.Step{}
	}
	return p.Steps[i]
}

// AssertOrder fails the test unless each of the steps waits for the one before it, directly or through others.
func (p *Plan) AssertOrder(first string, rest ...string) {
	p.t.Helper()
	earlier := p.Step(first)
	ancestors := p.ancestors()
	for _, id := range rest {
		later := p.Step(id)
		if !ancestors[later.ID][earlier.ID] {
			p.t.Errorf("%s does not wait for %s", later.ID, earlier.ID)
		}
		earlier = later
	}
}

// ancestors returns, for each step, all that it waits for.
func (p *Plan) ancestors() map[string]map[string]bool {
	after := map[string][]string{}
	for _, step := range p.Steps {
		after[step.ID] = step.After
	}
	all := map[string]map[string]bool{}
	var visit func(id string) map[string]bool
	visit = func(id string) map[string]bool {
		if all[id] == nil {
			all[id] = map[string]bool{}
			for _, earlier := range after[id] {
				all[id][earlier] = true
				maps.Copy(all[id], visit(earlier))
			}
		}
		return all[id]
	}
	for id := range after {
		visit(id)
	}
	return all
}

// Outline lists the steps by ID, each with its summary, its disruption and the steps that it waits for.
// It leaves out an edge that others imply, so two plans with the same order have the same outline.
func (p *Plan) Outline() string {
	if p.Empty() {
		return "(no steps)\n"
	}
	ancestors := p.ancestors()
	var text strings.Builder
	for _, id := range slices.Sorted(maps.Keys(ancestors)) {
		step := p.Step(id)
		fmt.Fprintf(&text, "%s: %s\n", id, step.Summary)
		if step.Disruption != "" {
			fmt.Fprintf(&text, "  disrupts: %s\n", step.Disruption)
		}
		for _, earlier := range slices.Compact(slices.Sorted(slices.Values(step.After))) {
			implied := slices.ContainsFunc(step.After, func(other string) bool { return ancestors[other][earlier] })
			if !implied {
				fmt.Fprintf(&text, "  after %s\n", earlier)
			}
		}
	}
	return text.String()
}

func (p *Plan) describeChanges() string {
	var text strings.Builder
	for _, step := range p.Steps {
		fmt.Fprintf(&text, "%s: %s\n", step.ID, step.Summary)
		for _, change := range step.Changes {
			fmt.Fprintf(&text, "  %s %s %s\n%s", change.Action, change.Subject, change.Detail, change.Diff)
		}
	}
	return text.String()
}
