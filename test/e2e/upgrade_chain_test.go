//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/report"
	"slipway/test/harness"
)

// release is the versions of one step in a cluster's life.
type release struct{ kubernetes, etcd, containerd string }

func (r release) settings() string {
	return fmt.Sprintf("version: %s, components: {etcd: %s, containerd: %s}", r.kubernetes, r.etcd, r.containerd)
}

// TestUpgradeChain takes a cluster from the last release's default to today's, while clients use it.
// containerd takes the steps that its project supports: from one long-term series to the next, and then one minor.
func TestUpgradeChain(t *testing.T) {
	chain := []release{
		{packagedKubernetes, "3.5.16", "1.7.24"},
		{"1.35.12", "3.6.18", "2.3.8"},
		{previousKubernetes, "3.6.18", "2.4.3"},
		{kubernetes, "3.7.5", "2.4.3"},
	}
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, `+chain[0].settings()+`}
pools:
  - {name: cp, count: 3, roles: [control-plane, etcd, worker]}
  - {name: work, count: 1, roles: [worker]}
`)
		c.Apply(t)
		chain[0].expectRunning(t, c)
		load, step := c.StartLoad(t, "work-1"), inOrder(t)
		for i, next := range chain[1:] {
			step(next.kubernetes, func(t *testing.T) {
				c.Edit(t, harness.File, chain[i].settings(), next.settings())
				t.Log(c.Apply(t).Stderr)
				next.expectRunning(t, c)
			})
		}
		load.Finish(t)
		assert.DeepEqual(t, c.Check(t), allChecks)
	}, needFullBundle)
}

// expectRunning asks the components themselves for their versions.
func (r release) expectRunning(t *testing.T, c *harness.Cluster) {
	k := c.Kubectl(t)
	assert.Check(t, cmp.Contains(k.Run(t, "version").OK(t), "Server Version: v"+r.kubernetes))
	assert.NilError(t, k.Ready(t, lifecycleNodes...))
	for _, node := range harness.Get[corev1.NodeList](t, k, "nodes").Items {
		assert.Check(t, cmp.Equal(node.Status.NodeInfo.KubeletVersion, "v"+r.kubernetes), node.Name)
		assert.Check(t, cmp.Contains(node.Status.NodeInfo.ContainerRuntimeVersion, "containerd://"+r.containerd), node.Name)
	}
	var members []string
	for _, node := range harness.Decode[report.Status](t, c.Slipway(t, "status", "-o", "json").OK(t)).Nodes {
		if node.Etcd != nil {
			members = append(members, node.Etcd.Version)
		}
	}
	assert.Check(t, cmp.DeepEqual(members, []string{r.etcd, r.etcd, r.etcd}))
}
