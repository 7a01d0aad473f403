package plan

import (
	"context"
	"testing"

	"gotest.tools/v3/assert"
)

func succeed(context.Context) error { return nil }

func step(id string, after ...string) Step { return Step{ID: id, After: after, Run: succeed} }

func TestSealDropsRepeatedEdgesAndKeepsOrder(t *testing.T) {
	shared := []string{"c", "b", "c"}
	var p Plan
	assert.Check(t, p.Empty())
	p.Add(step("a", shared...), step("b"), step("c"))
	assert.NilError(t, p.Seal())
	assert.Check(t, !p.Empty())
	assert.Equal(t, p.Steps[0].ID+p.Steps[1].ID+p.Steps[2].ID, "abc")
	assert.DeepEqual(t, p.Steps[0].After, []string{"c", "b"})
	assert.Equal(t, len(p.Steps[1].After), 0)
	assert.DeepEqual(t, shared, []string{"c", "b", "c"})
}

func TestBrokenPlansNeitherSealNorRun(t *testing.T) {
	for want, steps := range map[string][]Step{
		`step "tidy" has no ID`:                           {{Summary: "tidy", Run: succeed}},
		"step a is in the plan twice":                     {step("a"), step("a")},
		"step a waits for typo, which is not in the plan": {step("a", "typo")},
		"step a has nothing to run":                       {{ID: "a"}},
		"steps form a cycle: a after a":                   {step("a", "a")},
		"steps form a cycle: b after c after d after b":   {step("a", "b"), step("b", "e", "c"), step("c", "d"), step("d", "b"), step("e")},
	} {
		p := &Plan{Steps: steps}
		assert.Error(t, p.Seal(), want)
		assert.Error(t, Run(t.Context(), p, func(e Event) { t.Errorf("%s started", e.Step.ID) }), want)
	}
}
