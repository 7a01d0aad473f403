package fail_test

import (
	"fmt"
	"io"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

func TestMessage(t *testing.T) {
	assert.Error(t, fail.Invalid.Errorf("line %d", 3), "line 3")
	err := fail.Locked.Errorf("reading: %w", io.EOF).Then("wait for %s", "ada")
	assert.Error(t, err, "reading: EOF\nnext: wait for ada")
	assert.ErrorIs(t, err, io.EOF)
}

func TestOutermostKindDecides(t *testing.T) {
	refused := fail.Refused.Errorf("no")
	assert.Equal(t, fail.KindOf(io.EOF), fail.Failed)
	assert.Equal(t, fail.KindOf(fmt.Errorf("cp-1: %w", refused)), fail.Refused)
	assert.Equal(t, fail.KindOf(fail.Unhealthy.Errorf("cp-1: %w", refused)), fail.Unhealthy)
}

func TestHasNext(t *testing.T) {
	assert.Check(t, !fail.HasNext(io.EOF))
	assert.Check(t, !fail.HasNext(fail.Refused.Errorf("no")))
	assert.Check(t, fail.HasNext(fmt.Errorf("cp-1: %w", fail.Refused.Errorf("no").Then("ask"))))
}
