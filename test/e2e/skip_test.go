//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/test/harness"
)

const skipUnreachable = "--skip-unreachable"

// expectPrinted checks the exit code, and that the plan or the report on standard output has the texts.
func expectPrinted(t *testing.T, result harness.Result, code int, texts ...string) {
	t.Helper()
	t.Log(result.Expect(t, code).Output())
	for _, text := range texts {
		assert.Check(t, strings.Contains(result.Stdout, text), "%q did not print %q", result.Argv, text)
	}
}

// TestSkipUnreachable changes a flag, upgrades and rotates the CAs while a worker is off, and then brings that worker back.
func TestSkipUnreachable(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		fleet := harness.NewOpenFleet(t, harness.HostSpec{Name: "cp"}, harness.HostSpec{Name: "stays"}, harness.HostSpec{Name: "away"})
		away := fleet.Hosts[2]
		c := fleet.Cluster(t, fleet.Provider()+`kubernetes: {distribution: `+distribution+`, version: `+previousPackagedKubernetes+`,
  components: `+harness.Components(t, previousPackagedKubernetes)+`, kubelet: {maxPods: 100}}
pools:
  - {name: cp, roles: [control-plane, etcd], hosts: `+harness.List(fleet.Hosts[0])+`}
  - {name: work, roles: [worker], hosts: `+harness.List(fleet.Hosts[1:]...)+"}\n")
		c.Apply(t)
		away.Stop(t)
		applyWithout := func(t *testing.T) {
			expectPrinted(t, c.Slipway(t, "apply", "--yes", skipUnreachable), 0, "away is left out")
			c.Slipway(t, "plan", skipUnreachable, "--detailed-exitcode").OK(t)
		}

		step := inOrder(t)
		step("the refusal names the flag", func(t *testing.T) {
			c.Slipway(t, "plan").Expect(t, exitRefused, skipUnreachable+" to go on without away")
			expectPrinted(t, c.Slipway(t, "plan", skipUnreachable, "--detailed-exitcode"), 0, "away is left out")
		})
		step("a flag", func(t *testing.T) {
			c.Edit(t, harness.File, "maxPods: 100", "maxPods: 90")
			applyWithout(t)
		})
		step("an upgrade", func(t *testing.T) {
			c.Edit(t, harness.File, previousPackagedKubernetes, packagedKubernetes)
			applyWithout(t)
		})
		step("the CAs", func(t *testing.T) {
			expectPrinted(t, c.Slipway(t, "rotate", "ca", "--yes", skipUnreachable), 0, "away is left out")
			c.Slipway(t, "plan", skipUnreachable, "--detailed-exitcode").OK(t)
			owed := "the upgrade from Kubernetes " + previousPackagedKubernetes + " to " + packagedKubernetes
			expectPrinted(t, c.Slipway(t, "status"), exitUnhealthy, owed, "the new CAs")
		})
		step("one apply brings it back", func(t *testing.T) {
			away.Start(t)
			expectPrinted(t, c.Slipway(t, "status"), exitUnhealthy, "the new CAs", "slipway apply")
			t.Log(c.Apply(t).Output())
			k := c.Kubectl(t)
			assert.NilError(t, k.Ready(t, "cp", "stays", "away"))
			node := harness.Get[corev1.Node](t, k, "node/away")
			assert.Check(t, cmp.Equal(node.Status.NodeInfo.KubeletVersion, "v"+packagedKubernetes))
			assert.Check(t, cmp.Equal(node.Status.Capacity.Pods().Value(), int64(90)))
			assert.Check(t, !node.Spec.Unschedulable)
			assert.Check(t, !strings.Contains(c.Slipway(t, "status").OK(t), "owed"))
			assert.DeepEqual(t, c.Check(t), allChecks)
		})
	})
}

// TestSkipUnreachableLoginKey rotates slipway's own login key while a container is stopped.
func TestSkipUnreachableLoginKey(t *testing.T) {
	runsIn(t, exhaustive)
	c := harness.NewCluster(t, `provider: {local: {}}
pools: [{name: cp, roles: [control-plane, etcd, worker]}, {name: work, roles: [worker]}]
`)
	c.Apply(t)
	keysOn := func(node string) string { return c.SSH(t, node, "cat /root/.ssh/authorized_keys").OK(t) }
	old := keysOn("work-1")
	c.Console("work-1").Stop(t)

	c.Slipway(t, "rotate", "login-key", "--yes").Expect(t, exitRefused, skipUnreachable)
	expectPrinted(t, c.Slipway(t, "rotate", "login-key", "--yes", skipUnreachable), 0, "work-1 is left out")
	expectPrinted(t, c.Slipway(t, "status"), exitUnhealthy, "the new SSH login key")

	c.Apply(t)
	assert.Equal(t, keysOn("work-1"), keysOn("cp-1"))
	assert.Check(t, keysOn("work-1") != old)
}
