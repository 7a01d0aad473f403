//go:build e2e

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestSafetyReleasedCluster has the last release make a cluster and a backup, and this program carry on from there.
func TestSafetyReleasedCluster(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := newReleased(t, distribution)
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

		c.takeOver(t)
		load.Finish(t)
		assert.Equal(t, pods(), before)
		c.expectTakenOver(t)

		k.Run(t, "delete", "secret", "kept").OK(t)
		c.restore(t, "released.backup")
		assert.Equal(t, c.identity(t), c.objects)
	}, needReleased, needFullBundle)
}

// TestSafetyReleasedRuntime is the takeover of a cluster that can get a fixed containerd, which drains every node.
func TestSafetyReleasedRuntime(t *testing.T) {
	runsIn(t, exhaustive, needReleased, needFullBundle)
	c := newReleased(t, "plain")
	c.Apply(t)
	load := c.StartLoad(t, "cp-1")

	addFixedContainerd(t, c.Path("bundle"))
	result := c.takeOver(t)
	load.Finish(t)
	assert.Check(t, cmp.Contains(result.Stdout, "update containerd "+fixedContainerd))
	for _, node := range controlPlanes {
		assert.Check(t, cmp.Contains(result.Stderr, "node/"+node+"/drain"))
	}
	c.expectTakenOver(t)
}

// releasedCluster is a cluster that the last release runs, until takeOver.
type releasedCluster struct {
	*backedUp
	current string
}

func newReleased(t *testing.T, distribution string) releasedCluster {
	c := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+packagedKubernetes+`}
pools: [{name: cp, count: 3, roles: [control-plane, etcd, worker]}]
`)
	current := c.Program
	c.Program = harness.Released(t)
	// A bundle of the cluster's own has no safer containerd, to which the takeover would upgrade.
	c.Slipway(t, "bundle", "--out", c.Path("bundle")).OK(t)
	c.UseBundle(c.Path("bundle"))
	return releasedCluster{&backedUp{Cluster: c}, current}
}

func (c releasedCluster) takeOver(t *testing.T) harness.Result {
	c.Program = c.current
	return c.Apply(t)
}

func (c releasedCluster) expectTakenOver(t *testing.T) {
	c.Slipway(t, "status").OK(t)
	for _, node := range controlPlanes {
		c.SSH(t, node, "test -L /etc/slipway/etcd-data && systemctl is-active slipway-snapshot.timer").OK(t)
	}
}
