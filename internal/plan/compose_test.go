package plan

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestAfterLeavesItsArgumentsAsTheyAre(t *testing.T) {
	steps := []Step{step("a", "x"), step("b")}
	assert.DeepEqual(t, edges(After([]string{"y"}, steps...)), []string{"a[x y]", "b[y]"})
	assert.DeepEqual(t, edges(steps), []string{"a[x]", "b[]"})
}

func TestSequenceChainsTheSteps(t *testing.T) {
	assert.DeepEqual(t, edges(Sequence(step("a"), step("b", "x"), step("c"))), []string{"a[]", "b[x a]", "c[b]"})
}

func TestOrderPassesThroughAnEmptyGroup(t *testing.T) {
	steps := Groups([]Step{step("a"), step("b")}, nil, []Step{step("c")})
	assert.DeepEqual(t, edges(steps), []string{"a[]", "b[]", "c[a b]"})
}

func TestAncestorsAreFoundThroughOtherSteps(t *testing.T) {
	steps := []Step{step("a"), step("b", "a"), step("c", "b"), step("other", "a")}
	assert.DeepEqual(t, Ancestors(steps, "c"), map[string]bool{"a": true, "b": true, "c": true})
}
