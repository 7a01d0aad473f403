package planner

import (
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/record"
	"slipway/test/sim"
)

// withTwoRanges has two nodes, and no pod range to spare.
func withTwoRanges(cni string) *sim.File {
	f := sim.Small(sim.Local, sim.Plain)
	f.CNI = cni
	f.Pods = "10.244.0.0/23"
	return f
}

func TestANodeForWhichNoPodRangeIsFreeIsRefused(t *testing.T) {
	for cni, refused := range map[string]bool{"builtin": true, "none": true, "calico": false} {
		t.Run(cni, func(t *testing.T) {
			w := created(t, withTwoRanges(cni))
			w.Edit("name: work", "name: other")
			if refused {
				assertRefused(t, w, sim.Apply(), "network.pods (10.244.0.0/23) has no free range for other-1")
			} else {
				assert.Assert(t, w.Plan().Has("machine/other-1"))
			}
		})
	}
}

func TestARangeOutsideThePodNetworkIsReportedAndReplaced(t *testing.T) {
	w := created(t, withTwoRanges(""))
	st := w.SavedState()
	st.EditNode("work-1", func(n *record.Node) { n.PodRange = netip.MustParsePrefix("10.244.2.0/24") })
	w.ReplaceState(st)
	assert.Check(t, cmp.Regexp(`work-1 has the pod range 10.244.2.0/24, outside.*slipway replace work-1`, warningsOf(w.Plan())))

	w.Do(sim.Replace("work-1"))
	assert.Equal(t, w.SavedState().Nodes["work-1"].PodRange.String(), "10.244.1.0/24")
}

func TestARestoreThatNeedsMorePodRangesThanAreFreeIsRefused(t *testing.T) {
	w := created(t, withTwoRanges(""))
	backup := w.Backup()
	w.Edit("name: work", "name: other")
	assertRefused(t, w, sim.Restore(backup, "work-1"), "has no free range for other-1", "leave other-1 out of the file and restore")
}
