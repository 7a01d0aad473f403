package plan

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
)

func TestInsertBefore(t *testing.T) {
	p := &Plan{Steps: []Step{step("nodes"), step("ready", "nodes"), step("last", "ready")}}
	inserted := []Step{step("network"), step("ccm", "network")}
	assert.Assert(t, !p.InsertBefore("absent", inserted...))
	assert.Assert(t, p.InsertBefore("ready", inserted...))
	var got []string
	for _, s := range p.Steps {
		got = append(got, fmt.Sprint(s.ID, s.After))
	}
	assert.DeepEqual(t, got, []string{"nodes[]", "network[nodes]", "ccm[nodes network]", "ready[nodes network ccm]", "last[ready]"})
	assert.DeepEqual(t, inserted[1].After, []string{"network"})
	assert.NilError(t, p.Seal())
}

func TestInsertBeforeFindsAStepInAStage(t *testing.T) {
	var p Plan
	p.AddStage("grow", step("nodes"), step("ready", "nodes"))
	assert.Assert(t, p.InsertBefore("ready", step("network")))
	assert.DeepEqual(t, p.Steps[2].After, []string{"grow:nodes", "network"})
}
