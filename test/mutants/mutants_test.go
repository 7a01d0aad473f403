// Package mutants tests the simulator: it puts faults into slipway on purpose, and demands that the seeded scenarios find each.
package mutants

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/overlay"
)

var all = flag.Bool("mutants", false, "build and simulate each mutant, which takes minutes")

// mutant is slipway with one fault.
type mutant struct {
	name                   string
	path, old, replacement string
	// found is in the simulator's report of it.
	found string
}

var mutants = []mutant{
	{
		"a server whose SSH is slow is removed without a drain",
		"internal/reconcile/removals.go",
		"if errors.Is(r.Unreachable, model.ErrNotRunning) {",
		"if errors.Is(r.Unreachable, model.ErrNotRunning) || r.Unreachable != nil && !r.UserOwned {",
		"broken: a Ready node is drained before it is removed",
	},
	{
		"pod ranges go past the end of network.pods",
		"internal/model/pod_ranges.go",
		"range uint32(RangesIn(pods, PodRangeBits))",
		"range uint32(RangesIn(pods, PodRangeBits) + 8)",
		"broken: pod ranges are distinct and inside network.pods",
	},
	{
		"status indexes the control planes while there is none",
		"internal/model/endpoint.go",
		"name, address := firstControlPlane(st, layout)",
		"name := st.With(config.ControlPlane)[0]\naddress := st.Infra.Machines[name].Address",
		"broken: nothing panics or hangs",
	},
	{
		"apply goes on when every control plane is stopped and outdated",
		"internal/lifecycle/replacements.go",
		"return found, checkControlPlaneRemains(layout, found.Dead)",
		"return found, nil",
		"== every control plane is stopped and outdated",
	},
	{
		"a replacement restarts services that its step did not show",
		"internal/reconcile/replacements.go",
		"own, r.bounds),",
		"own),",
		"broken: the run keeps within the plan",
	},
	{
		"new etcd members join together",
		"internal/reconcile/etcd.go",
		"slices.Concat(b.etcdRepairsID(), b.earlierJoinersID(w))",
		"b.etcdRepairsID()",
		"broken: etcd changes one member at a time",
	},
	{
		"a service is stamped before it is healthy",
		"internal/node/install.go",
		"if err := in.awaitHealth(ctx, s, d.Serving); err != nil {",
		"if err := ctx.Err(); err != nil {",
		"broken: a service is stamped only once it is healthy",
	},
}

func (m mutant) overlay(t *testing.T) *overlay.Overlay {
	o := overlay.New(t)
	o.Replace(m.path, m.old, m.replacement)
	return o
}

// TestEachMutantStillFitsTheSource is quick, so that a change which outdates one is noticed at once.
func TestEachMutantStillFitsTheSource(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) { m.overlay(t) })
	}
}

func TestTheSimulatorFindsEachMutant(t *testing.T) {
	if !*all {
		t.Skip("make mutants runs this")
	}
	firstSeed := regexp.MustCompile(`--- FAIL: TestSimulation/(\d+)`)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			output, err := m.overlay(t).Test("./test/sim", "-run", "^TestSimulation$", "-failfast")
			assert.Assert(t, err != nil, "every scenario has passed")
			assert.Assert(t, strings.Contains(output, m.found), "%.6000s", output)
			t.Logf("seed %s finds it", firstSeed.FindStringSubmatch(output)[1])
		})
	}
}
