package commands

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/sim"
)

func TestStatusReportsTheClusterAndNotAnEditThatIsPending(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	w := created(t, f)
	f.Pool("work").Name = "new"
	w.SetFile(f.String() + "network: {domain: other.test}\n")
	w.Machine("work-1").Stop()

	status := w.Status()
	var names []string
	for _, n := range status.Nodes {
		names = append(names, n.Name)
	}
	assert.DeepEqual(t, names, []string{"cp-1", "work-1"})
	assert.Check(t, !status.Healthy)
	expectText(t, "work-1", status.Problems...)
	expectText(t, "network.domain cannot change", status.Warnings...)
}
