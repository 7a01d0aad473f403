//go:build e2e

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/harness"
)

// TestSafetyReleasedCluster has the last release make a cluster and a backup, and this program carry on from there.
func TestSafetyReleasedCluster(t *testing.T) {
	eachDistribution(t, func(t *testing.T, distribution string) {
		c := &backedUp{Cluster: harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
pools: [{name: cp, count: 3, roles: [control-plane, etcd, worker]}]
`)}
		current := c.Program
		c.Program = harness.Released(t)
		c.Apply(t)
		k := c.kubectl(t)
		k.Run(t, "create", "secret", "generic", "kept", "--from-literal=word=before").OK(t)
		load := c.StartLoad(t, "cp-1")
		c.objects = c.identity(t)
		c.Slipway(t, "backup", "--out", "released.backup").OK(t)
		pods := func() string {
			const fields = `{range .items[*]}{.metadata.uid} {.status.containerStatuses[*].containerID}{"\n"}{end}`
			return k.Run(t, "get", "pods", "-n", "load", "-o", "jsonpath="+fields).OK(t)
		}
		before := pods()
		assert.Assert(t, before != "")

		c.Program = current
		c.Apply(t)
		load.Finish(t)
		assert.Equal(t, pods(), before)
		c.Slipway(t, "status").OK(t)
		for _, node := range []string{"cp-1", "cp-2", "cp-3"} {
			c.SSH(t, node, "test -L /etc/slipway/etcd-data && systemctl is-active slipway-snapshot.timer").OK(t)
		}

		k.Run(t, "delete", "secret", "kept").OK(t)
		c.restore(t, "released.backup")
		assert.Equal(t, c.identity(t), c.objects)
	})
}
