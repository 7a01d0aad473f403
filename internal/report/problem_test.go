package report

import (
	"errors"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/fail"
)

func TestAProblemHasItsNodeCauseLogLineAndAdvice(t *testing.T) {
	s := newStatus("demo", "", artifact.Versions{})
	s.Nodes = []NodeStatus{{Name: "work-1"}}
	crash := fail.Unhealthy.Errorf("keeps exiting").Then("run `slipway apply`")
	s.note("work-1", nil, fail.About("kubelet", withLogLine(crash, "bad token hunter2")))
	s.note("API", errors.New("no answer"))

	s.Rewrite(func(text string) string { return strings.ReplaceAll(text, "hunter2", "***") })

	assert.Check(t, !s.Healthy)
	assert.DeepEqual(t, s.Causes, []Problem{
		{Subject: "work-1", Node: "work-1", Cause: "kubelet: keeps exiting", Log: "bad token ***", Next: "run `slipway apply`"},
		{Subject: "API", Cause: "no answer", Next: defaultNext},
	})
	assert.DeepEqual(t, s.Problems, []string{
		"work-1: kubelet: keeps exiting\nlog: bad token ***\nnext: run `slipway apply`",
		"API: no answer\nnext: " + defaultNext,
	})
}
