//go:build e2e

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestSafetyStaticPods changes the runtime under kubeadm's only control plane, whose static pods are stopped meanwhile.
func TestSafetyStaticPods(t *testing.T) {
	runsIn(t, exhaustive, needFullBundle)
	c := newWatched(t, "kubeadm", "", "node-1")
	c.version = packagedKubernetes
	bundle := c.Path("bundle")
	old := harness.BundledVersions(t, packagedKubernetes)
	for _, etcd := range []string{"3.5.33", "3.6.18", old.Etcd} {
		c.set(t, "components: {etcd: "+etcd+", containerd: "+old.Containerd+"}")
		c.Slipway(t, "bundle", "--out", bundle).OK(t)
	}
	oldEtcd := "components: {etcd: " + old.Etcd + "}"
	c.set(t, oldEtcd)
	c.UseBundle(bundle)
	c.Apply(t)

	t.Run("with a kubelet that cannot report", func(t *testing.T) {
		gate.Step(t, exhaustive)
		// This kubelet answers its probe and runs static pods, but can encode no request to the API.
		c.set(t, oldEtcd+", "+staticCPUs+", extraArgs: {kubelet: {kube-api-content-type: text/plain}}")
		c.Write(t, harness.File, c.Read(t, harness.File)+"registries: [{host: other.test, mirrors: ['https://mirror.other.test']}]\n")
		c.expectRolledBack(t, "kubelet", "node-1")
	})
	t.Run("in a later stage", func(t *testing.T) {
		// etcd goes through 3.5.33 first, so containerd changes in the second stage, beside an unchanged kubelet.
		addFixedContainerd(t, bundle)
		c.set(t, "components: {etcd: 3.6.18}")
		assert.Check(t, cmp.Regexp(`(?s)update etcd 3\.5\.33.*update containerd `+fixedContainerd, c.Apply(t).Stdout))
		c.Slipway(t, "status").OK(t)
		c.ExpectSettled(t)
	})
}
