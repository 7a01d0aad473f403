package planner

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/plan"
	"slipway/test/sim"
)

func TestAFaultInTheLiveNetworkIsReportedAndRepaired(t *testing.T) {
	const fault = "the tunnel link slipway0 is missing"
	w := sim.New(t, sim.Small(sim.Cloud, sim.Plain).String())
	w.Apply()

	w.Machine("work-1").DeleteTunnel()

	assert.DeepEqual(t, w.Status().Problems, []string{"work-1: " + fault + "\nnext: run `slipway apply`"})
	changes := w.Apply().Step("node/work-1/network").Changes
	assert.Check(t, cmp.Contains(changes, plan.Change{Action: plan.Update, Subject: "live state", Detail: fault}))
	assert.Check(t, w.Status().Healthy)
	w.AssertSettled()
}
