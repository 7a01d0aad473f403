package plan

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestCriticalPathFollowsWhatFinishedLast(t *testing.T) {
	var finished []Event
	for _, s := range []Step{step("state"), step("quick", "state"), step("slow", "state"), step("aside"), step("ready", "quick", "slow")} {
		finished = append(finished, Event{Step: &s})
	}
	var ids []string
	for _, event := range CriticalPath(finished) {
		ids = append(ids, event.Step.ID)
	}
	assert.DeepEqual(t, ids, []string{"state", "slow", "ready"})
}
