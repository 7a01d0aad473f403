package planner

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

// withoutARM gives the command a mirror that has only amd64.
func withoutARM(command sim.Command) sim.Command {
	return withArtifacts(command, mirror{lacks: func(ref artifact.Ref) bool { return ref.Arch == "arm64" }})
}

func TestReplaceRefusesBeforeItRemoves(t *testing.T) {
	base := sim.HighlyAvailable(sim.Local, sim.Plain)
	base.Version = "1.35.4"
	w := created(t, base)
	for _, test := range []struct{ old, edited, want string }{
		{"pools:", "network: {pods: 10.60.0.0/16}\npools:", "network.pods cannot change"},
		{"1.35.4", "1.35.3", "Kubernetes cannot go back"},
		{"count: 2", "count: 1", "--allow-remove work-2"},
		{"name: work", "name: other", `the file has no node "work-2"`},
	} {
		w.Edit(test.old, test.edited)
		_, err := w.Preview(sim.Replace("work-2"))
		assert.Check(t, cmp.ErrorContains(err, test.want))
		w.SetFile(base.String())
	}

	stop(w, "cp-1", "cp-2", "cp-3")
	assertRefused(t, w, sim.Replace("work-2"), "without work-2, no API server is ready")
}

func TestReplaceNamesEveryNodeThatMustGoWithIt(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Local, sim.Plain))
	w.Edit("[worker]", "[worker, control-plane]")
	assertRefused(t, w, sim.Replace("work-1"), "the file also changes the roles of work-2", "slipway replace work-1 work-2")
}

func TestTheReturnIsPlannedWhileTheOldServerIsThere(t *testing.T) {
	f := sim.Small(sim.Cloud, sim.Plain)
	w := created(t, f)
	f.Pool("work").Type = "cax11"
	w.SetFile(f.String())
	before := string(w.State())

	p := preview(t, w, sim.Replace("work-1"))
	p.AssertOrder(reconcile.ArtifactsStep, "node/work-1/drain", "machine/work-1/remove")
	assert.DeepEqual(t, p.Removes, []string{"work-1"})

	assertRefused(t, w, withoutARM(sim.Replace("work-1")), "nothing was removed", "the mirror lacks")
	assert.Assert(t, string(w.State()) == before, "the state was changed")
}

func TestEveryControlPlaneCanBeNamedAtOnce(t *testing.T) {
	f := sim.HighlyAvailable(sim.Cloud, sim.Plain)
	w := created(t, f)
	f.Pool("work").Count = 1
	w.SetFile(f.String())

	plans := w.Do(sim.Replace("cp-1", "cp-2", "cp-3"))
	assert.DeepEqual(t, plans[0].Removes, []string{"cp-1", "cp-2", "cp-3", "work-2"})
	assert.Equal(t, len(plans), 6, "each has a removal and a return")
	w.AssertSettled()
}

func TestTheLastWorkerGoesOnlyIfTheFileHasNoOther(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	w := created(t, f)
	const only = "work-1 is the only worker, so its pods have nowhere to run while it is out"
	assert.Check(t, cmp.Contains(preview(t, w, sim.Replace("work-1")).Warnings, only))

	f.Pool("work").Count = 2
	w.SetFile(f.String())
	assertRefused(t, w, sim.Replace("work-1"), "work-1 is the last worker in service", "slipway replace work-2 work-1")

	// work-2 is made before work-1's round.
	for _, p := range w.Do(sim.Replace("work-2", "work-1")) {
		assert.Check(t, !strings.Contains(warningsOf(p), "only worker"))
	}
	w.AssertSettled()
}
