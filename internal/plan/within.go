package plan

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/wait"
)

// parent is the running step within which another plan may run.
type parent struct {
	// warnings are those that the user has seen, with the step's own plan.
	warnings []string
	report   func(kind EventKind, note string)
	waiting  func(wait.Progress)
}

type parentKey struct{}

// RunWithin is Run for a plan that a step has made during its own run, having shown that plan's bounds.
// Whoever watches the step hears of each step that finishes, of each long wait, and of each warning that is new.
func RunWithin(ctx context.Context, p *Plan) error {
	outer, inStep := ctx.Value(parentKey{}).(parent)
	if !inStep {
		return errors.New("no step is running")
	}
	for _, warning := range p.Warnings {
		if !slices.Contains(outer.warnings, warning) {
			outer.report(Warned, warning)
		}
	}
	return Run(ctx, p, func(e Event) {
		if e.Kind == Finished {
			outer.report(Progressed, "done "+e.Step.ID)
		}
		if e.Kind == Waiting {
			outer.waiting(e.Wait)
		}
	})
}
