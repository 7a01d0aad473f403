package plan

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
)

// edges lists each step as "ID[AFTER...]".
func edges(steps []Step) []string {
	var list []string
	for _, s := range steps {
		list = append(list, fmt.Sprint(s.ID, s.After))
	}
	return list
}

func TestAStageFollowsTheLastStepsOfThePlan(t *testing.T) {
	var p Plan
	p.AddStage("", step("state"), step("etcd", "state"), step("copy", "state"))
	p.AddStage("shrink", step("drain"), step("forget", "drain"))
	assert.NilError(t, p.Seal())
	assert.DeepEqual(t, edges(p.Steps[3:]), []string{"shrink:drain[etcd copy]", "shrink:forget[etcd copy shrink:drain]"})
	assert.Equal(t, p.Steps[3].Stage, "shrink")
}
