package fail_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

func TestProblems(t *testing.T) {
	list := fail.List{Text: "a: no swap", Items: []fail.Problem{{Nodes: []string{"a"}, Message: "no swap", Next: "add some"}}}
	two := errors.Join(fail.Refused.Errorf("no namespace").Then("add one"), io.EOF)
	for name, c := range map[string]struct {
		err  error
		want []fail.Problem
	}{
		"one cause":         {fail.Failed.Errorf("reading: %w", errors.Join(io.EOF)).Then("try again"), nil},
		"one sentence":      {fmt.Errorf("%w, since %w", io.EOF, io.ErrClosedPipe), nil},
		"a list in a text":  {fail.Refused.Errorf("%w:\n%w", io.EOF, list).Then("fix each"), list.Items},
		"joined":            {two, []fail.Problem{{Message: "no namespace", Next: "add one"}, {Message: "EOF"}}},
		"joined, and named": {fail.About("shop", two), []fail.Problem{{Message: "shop: no namespace", Next: "add one"}, {Message: "shop: EOF"}}},
	} {
		t.Run(name, func(t *testing.T) { assert.DeepEqual(t, fail.Problems(c.err), c.want) })
	}
}

func TestSplit(t *testing.T) {
	message, next := fail.Split("a failed\nnext: wait\nb failed\n  its log\nnext: wait\nnext: then look")
	assert.Equal(t, message, "a failed\nb failed\n  its log")
	assert.Equal(t, next, "wait\nthen look")
}
