//go:build e2e

package e2e

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/test/harness"
)

// TestEtcdTier gives each distribution three etcd hosts, two control planes, a worker and API port 443, with no
// load balancer.
func TestEtcdTier(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		f := harness.NewFleet(t, mixed("etcd-1", "etcd-2", "etcd-3", "cp-1", "cp-2", "work-1")...)
		c := f.Cluster(t, f.Provider()+`kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`, api: {port: 443}}
pools:
  - {name: etcd, roles: [etcd], hosts: `+harness.List(f.Hosts[:3]...)+`}
  - {name: cp, roles: [control-plane], hosts: `+harness.List(f.Hosts[3:5]...)+`}
  - {name: work, roles: [worker], hosts: `+harness.List(f.Hosts[5])+`}
`)
		c.Apply(t)
		kubectl := c.TunnelKubectl(t)
		assert.NilError(t, kubectl.Ready(t, "cp-1", "cp-2", "work-1"))
		assert.DeepEqual(t, c.Check(t), allChecks)
		c.Slipway(t, "status").OK(t)
		expectValidExport(t, c, "work-1")

		// The worker's connections go to one of the two, so each must have its turn.
		since := readySince(t, kubectl, "work-1")
		for _, lost := range f.Hosts[3:5] {
			lost.Stop(t)
			awaitNotReady(t, kubectl, lost.Name)
			awaitHeartbeat(t, kubectl, "work-1", time.Now())
			assert.DeepEqual(t, readySince(t, kubectl, "work-1"), since)
			c.Slipway(t, "status").Expect(t, exitUnhealthy)
			lost.Start(t)
			awaitHealth(t, c)
		}
		c.ExpectSettled(t)
		assert.DeepEqual(t, c.Check(t), allChecks)
	})
}
