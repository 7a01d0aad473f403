package cloudtest

import (
	"strings"

	"gotest.tools/v3/assert"

	"slipway/internal/infra"
	"slipway/internal/infra/infratest"
)

func joinPorts(w *World, backend *balancers) {
	w.JoinPorts = []int{9345}
	w.Keys = append(w.Keys, "allow: {api: [198.51.100.7/32]}")
	balancerTargets(w, backend)
	w.assertOpen("cp-1", append(toAll("22/tcp"), "6443/tcp from 198.51.100.7/32", "9345/tcp from 198.51.100.7/32")...)
	w.assertOpen("work-1", toAll("22/tcp")...)

	// A port that the load balancer lacks is repaired, though each change loses its reply and ends the run.
	_, before := w.cents(w.Plan())
	w.JoinPorts = append(w.JoinPorts, 9346)
	for runs, struck := 0, true; struck; runs++ {
		assert.Assert(w.T, runs < 20, "the runs make no progress")
		struck = false
		w.Platform.Intercept(func(call infratest.Call) infratest.Fate {
			if struck {
				return infratest.Failed
			}
			struck = call.Changes && strings.HasPrefix(call.Step, infra.BalancerStep)
			if struck {
				return infratest.Lost
			}
			return infratest.Served
		})
		_, err := w.TryApply()
		w.Platform.Intercept(nil)
		assert.Assert(w.T, struck || err == nil && runs > 0, "after %d runs: %v", runs, err)
	}
	_, after := w.cents(w.Apply())
	assert.Equal(w.T, after, before, "no cloud charges for a port")
	backend.assertTargets(w, "cp-1")
	w.Destroy()
	w.AssertInventory(nil)
}
