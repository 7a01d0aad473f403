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

var lifecycleNodes = []string{"cp-1", "cp-2", "cp-3", "work-1"}

type lifecycle struct{ *harness.Cluster }

// TestLifecycle takes one cluster through each kind of change but an upgrade, with nothing going wrong.
// Clients use it throughout, but for the restore. TestScale, TestRotate and TestBackup add the failures.
func TestLifecycle(t *testing.T) {
	eachDistribution(t, tiers{"plain": quick, "kubeadm": full}, func(t *testing.T, distribution string) {
		c := newLifecycle(t, "distribution: "+distribution+", version: "+kubernetes)
		step := inOrder(t)
		step("scale up", func(t *testing.T) { scaling(c).resize(t, "1", "3") })
		rotate := c.rotateEncryptionKey
		if distribution == "kubeadm" {
			rotate = onlyFrom(exhaustive, rotate)
		}
		step("rotate the encryption key", rotate)
		step("back up and restore", c.backUpAndRestore)
		step("scale down", func(t *testing.T) { scaling(c).resize(t, "3", "1", "--allow-remove", "cp-2,cp-3") })
		assert.NilError(t, c.Kubectl(t).Ready(t, "cp-1", "work-1"))
		assert.DeepEqual(t, c.Check(t), allChecks)
	})
}

// TestUpgradeSample is between two versions that need no building. TestUpgradeChain has the newer ones.
func TestUpgradeSample(t *testing.T) {
	runsIn(t, quick)
	// Without the pin, slipway takes the bundle's newest containerd, and no quick case would run the layout of 1.7.
	containerd := harness.BundledVersions(t, previousPackagedKubernetes).Containerd
	c := newLifecycle(t, "version: "+previousPackagedKubernetes+", components: {containerd: "+containerd+"}")
	c.upgrade(t, previousPackagedKubernetes, packagedKubernetes)
}

// newLifecycle creates a cluster with those settings under the key kubernetes.
func newLifecycle(t *testing.T, settings string) lifecycle {
	c := lifecycle{harness.NewCluster(t, `provider: {local: {}}
kubernetes: {`+settings+`}
pools:
  - {name: cp, count: 1, roles: [control-plane, etcd, worker]}
  - {name: work, count: 1, roles: [worker]}
`)}
	c.Apply(t)
	return c
}

func (c lifecycle) upgrade(t *testing.T, from, to string) {
	k := c.Kubectl(t)
	load := c.StartLoad(t, "work-1")
	podUIDs := func() string {
		return k.Run(t, "-n", "load", "get", "pods", "-o", "jsonpath={.items[*].metadata.uid}").OK(t)
	}
	podsBefore := strings.Fields(podUIDs())
	assert.Assert(t, cmp.Len(podsBefore, 3))
	assert.Assert(t, cmp.Contains(k.Run(t, "version").OK(t), "Server Version: v"+from))

	c.Edit(t, harness.File, from, to)
	progress := c.Apply(t).Stderr
	load.Finish(t)

	assert.Check(t, cmp.Contains(k.Run(t, "version").OK(t), "Server Version: v"+to))
	assert.NilError(t, k.Ready(t, "cp-1", "work-1"))
	for _, node := range harness.Get[corev1.NodeList](t, k, "nodes").Items {
		step := "node/" + node.Name
		expectInOrder(t, progress, `done +`+step+`/drain\b`, `done +`+step+`/kubelet\s`, `done +`+step+`/uncordon\b`)
		assert.Check(t, cmp.Equal(node.Status.NodeInfo.KubeletVersion, "v"+to), node.Name)
		assert.Check(t, !node.Spec.Unschedulable, "%s is still cordoned", node.Name)
	}
	podsAfter := podUIDs()
	for _, uid := range podsBefore {
		assert.Check(t, !strings.Contains(podsAfter, uid), "no drain evicted the pod %s", uid)
	}
}

func (c lifecycle) rotateEncryptionKey(t *testing.T) {
	k := c.Kubectl(t)
	k.Run(t, "create", "secret", "generic", "older", "--from-literal=word=before").OK(t)
	// etcd holds a Secret behind the name of the key that encrypted it.
	keyInEtcd := func() string {
		return c.SSH(t, "cp-2", etcdctl+"get /registry/secrets/default/older | grep -ao 'secretbox:v1:key-[0-9a-f]*'").OK(t)
	}
	keyBefore := keyInEtcd()

	load := c.StartLoad(t, "work-1")
	c.Slipway(t, "rotate", "encryption-key", "--yes").OK(t)
	load.Finish(t)

	assert.Check(t, keyInEtcd() != keyBefore, "the Secret is still under %s", keyBefore)
	assert.Check(t, cmp.Equal(string(harness.Get[corev1.Secret](t, k, "secret/older").Data["word"]), "before"))
	c.ExpectSettled(t)
}

func (c lifecycle) backUpAndRestore(t *testing.T) {
	backup := &backedUp{Cluster: c.Cluster}
	backup.backUp(t)
	k := c.Kubectl(t)
	k.Run(t, "delete", "secret", "kept").OK(t)
	k.Run(t, "create", "secret", "generic", "later", "--from-literal=word=after").OK(t)

	backup.restore(t, "good.backup")

	assert.Equal(t, backup.identity(t), backup.objects)
	assert.NilError(t, k.Ready(t, lifecycleNodes...))
}
