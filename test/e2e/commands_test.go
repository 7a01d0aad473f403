//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/harness"
)

// commandsDuring counts by each host's own log of sudo.
func commandsDuring(t *testing.T, hosts []*harness.Host, work func()) (counts []int) {
	logged := func(h *harness.Host) int {
		return strings.Count(h.Sh(t, "journalctl --sync && journalctl --identifier sudo --output cat"), " ; COMMAND=")
	}
	for _, h := range hosts {
		counts = append(counts, logged(h))
	}
	work()
	for i, h := range hosts {
		counts[i] = logged(h) - counts[i]
	}
	return counts
}

// TestANewWorkerLeavesTheOthersAlone has no builtin network, under which every node needs a route to it.
func TestANewWorkerLeavesTheOthersAlone(t *testing.T) {
	runsIn(t, exhaustive)
	f := harness.NewFleet(t, harness.HostSpec{Name: "cp"}, harness.HostSpec{Name: "old"}, harness.HostSpec{Name: "new"})
	old := harness.List(f.Hosts[1])
	c := f.Cluster(t, f.Provider()+"network: {cni: none}\npools: [{name: cp, roles: [control-plane, etcd], hosts: "+harness.List(f.Hosts[0])+"}, {name: work, roles: [worker], hosts: "+old+"}]\n")
	c.Apply(t)
	c.Edit(t, harness.File, old, harness.List(f.Hosts[1:]...))
	// Those two only read it.
	assert.DeepEqual(t, commandsDuring(t, f.Hosts[1:2], func() { c.Slipway(t, "apply", "--yes").OK(t) }), []int{2})
	c.ExpectSettled(t)
}
