package plan

import (
	"context"
	"testing"

	"gotest.tools/v3/assert"
)

func TestAPlanWithinAStepReportsItsStepsAndItsNewWarnings(t *testing.T) {
	inner := &Plan{Steps: []Step{step("drain"), step("delete", "drain")}, Warnings: []string{"seen", "new"}}
	replace := Step{ID: "replace", Run: func(ctx context.Context) error { return RunWithin(ctx, inner) }}
	outer := &Plan{Steps: []Step{replace}, Warnings: []string{"seen"}}

	var kinds []EventKind
	var notes []string
	assert.NilError(t, Run(t.Context(), outer, func(e Event) {
		assert.Check(t, e.Step.ID == "replace")
		kinds = append(kinds, e.Kind)
		notes = append(notes, e.Note)
	}))
	assert.DeepEqual(t, kinds, []EventKind{Started, Warned, Progressed, Progressed, Finished})
	assert.DeepEqual(t, notes, []string{"", "new", "done drain", "done delete", ""})
}

func TestNoPlanRunsWithinNothing(t *testing.T) {
	assert.Error(t, RunWithin(t.Context(), &Plan{}), "no step is running")
}
