//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

type upgrading struct{ *harness.Cluster }

func TestUpgrade(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := upgrading{harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+previousPackagedKubernetes+`,
  components: `+harness.Components(t, previousPackagedKubernetes)+`, extraArgs: {apiServer: {event-ttl: 2h}}}
updates: {drainTimeout: 10m}
pools:
  - {name: work, roles: [worker]}
  - {name: cp, count: 3, roles: [control-plane, etcd]}
  - {name: extra, count: 0, roles: [worker]}
`)}
		c.Apply(t)
		adoptWorker(t, c.Cluster, previousPackagedKubernetes)
		t.Run("to the next minor", c.upgrade)
		t.Run("bad flag", c.badFlag)
		t.Run("etcd to its next minor", c.upgradeEtcd)
		t.Run("reboot", c.reboot)
	}, needFullBundle)
}

// adoptWorker adds newcomer to the pool extra, until the test ends.
func adoptWorker(t *testing.T, c *harness.Cluster, version string) {
	annex := c.Annex(t)
	c.Write(t, harness.File, c.Read(t, harness.File)+"artifacts: {mirror: '"+annex.Mirror(t, version).URL+"'}\n")
	worker := annex.Add(t, harness.HostSpec{Name: "newcomer", UserData: c.Slipway(t, "userdata", "--pool", "extra").OK(t)})[0]
	worker.AwaitCloudInit(t).OK(t)
	c.Apply(t).Expect(t, 0, "node/newcomer/admit")
}

func (c upgrading) cordoned(t *testing.T) string {
	return c.Kubectl(t).Run(t, "get", "nodes", "--field-selector", "spec.unschedulable=true", "-o", "jsonpath={.items[*].metadata.name}").OK(t)
}

func (c upgrading) upgrade(t *testing.T) {
	// Each container has a host name of its own, which from here on is not its node's.
	for _, node := range []string{"cp-2", "newcomer"} {
		c.SSH(t, node, "echo 127.0.0.1 another-name >>/etc/hosts && hostname another-name").OK(t)
	}
	c.Edit(t, harness.File, previousPackagedKubernetes, "1.35.0")
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "cannot skip a minor version", "1.34, 1.35")
	c.Edit(t, harness.File, "1.35.0", packagedKubernetes)

	load := c.StartLoad(t, "work-1")
	c.blockedDrain(t)
	c.Kubectl(t).Run(t, "cordon", "cp-3").OK(t)
	run := c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "done", "node/cp-2/drain")
	run.Kill(t)
	assert.Equal(t, c.cordoned(t), "cp-2 cp-3")
	c.Edit(t, harness.File, packagedKubernetes, previousPackagedKubernetes)
	c.Slipway(t, "plan").Expect(t, exitRefused, "cannot go back from "+packagedKubernetes, "slipway restore")
	c.Edit(t, harness.File, previousPackagedKubernetes, packagedKubernetes)
	t.Log(c.Apply(t).Stderr)
	load.Finish(t)

	k := c.Kubectl(t)
	assert.Equal(t, c.cordoned(t), "cp-3")
	k.Run(t, "uncordon", "cp-3").OK(t)
	assert.NilError(t, k.Ready(t, "cp-1", "cp-2", "cp-3", "work-1", "newcomer"))
	for _, node := range harness.Get[corev1.NodeList](t, k, "nodes").Items {
		assert.Check(t, cmp.Equal(node.Status.NodeInfo.KubeletVersion, "v"+packagedKubernetes), node.Name)
		programs := "kube-proxy"
		if strings.HasPrefix(node.Name, "cp-") {
			programs += " kube-apiserver kube-controller-manager kube-scheduler"
		}
		running := c.SSH(t, node.Name, "for p in "+programs+`; do /proc/$(pgrep -f "^(/[a-z/]*/)?$p ")/exe --version; done | sort -u`).OK(t)
		assert.Check(t, cmp.Equal(running, "Kubernetes v"+packagedKubernetes), node.Name)
	}
	backups, err := filepath.Glob(c.Path(".slipway/*/backups/automatic-*"))
	assert.Check(t, err == nil && len(backups) == 1 && strings.Contains(backups[0], previousPackagedKubernetes), "the backups are %q", backups)
	assert.DeepEqual(t, c.Check(t), allChecks)
}

// blockedDrain gets as far as the first drain, where a budget holds a pod.
func (c upgrading) blockedDrain(t *testing.T) {
	k := c.Kubectl(t)
	image, _ := harness.Bundled(t, packagedKubernetes, artifact.BusyboxImage)
	k.Run(t, "create", "deployment", "precious", "--replicas", "0", "--image", image.Image(), "--", "sleep", "9999").OK(t)
	k.Run(t, "patch", "deployment", "precious", "-p", `{"spec":{"replicas":1,"template":{"spec":{"nodeName":"cp-1","terminationGracePeriodSeconds":1}}}}`).OK(t)
	k.Run(t, "create", "poddisruptionbudget", "keep-one", "--selector", "app=precious", "--min-available", "1").OK(t)
	k.Run(t, "rollout", "status", "deployment/precious", "--timeout", "3m").OK(t)
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "cp-1: disruption budget default/keep-one can never allow an eviction")

	// A budget with an owner may be an operator's, which lifts it for a drain.
	uid := k.Run(t, "get", "namespace", "default", "-o", "jsonpath={.metadata.uid}").OK(t)
	owner := `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Namespace","name":"default","uid":"` + uid + `"}]}}`
	k.Run(t, "patch", "poddisruptionbudget", "keep-one", "-p", owner).OK(t)
	c.Edit(t, harness.File, "drainTimeout: 10m", "drainTimeout: 5s")
	stopped := c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "node/cp-1/drain", "pod default/precious-", "budget keep-one").Stderr
	t.Log(stopped)
	assert.Check(t, !strings.Contains(stopped, "watched only as a standby"), "a renamed host may be the leader")
	assert.Equal(t, k.Run(t, "get", "pods", "-o", "jsonpath={.items[*].status.phase}{.items[*].metadata.deletionTimestamp}").OK(t), "Running")
	assert.Equal(t, harness.Get[corev1.Node](t, k, "node/cp-1").Status.NodeInfo.KubeletVersion, "v"+previousPackagedKubernetes)
	k.Run(t, "delete", "deployment/precious", "poddisruptionbudget/keep-one").OK(t)
	c.Edit(t, harness.File, "drainTimeout: 5s", "drainTimeout: 10m")
}

func (c upgrading) badFlag(t *testing.T) {
	load := c.StartLoad(t, "work-1")
	c.Edit(t, harness.File, "event-ttl: 2h", "no-such-flag: 1")
	failure := c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "unknown flag: --no-such-flag", "was rolled back, and is healthy again").Stderr
	assert.Check(t, !strings.Contains(failure, "node/cp-2/kube-apiserver"), "the roll went on past a failure")
	c.Edit(t, harness.File, "no-such-flag: 1", "event-ttl: 2h")
	c.ExpectSettled(t)
	load.Finish(t)
}

func (c upgrading) upgradeEtcd(t *testing.T) {
	load := c.StartLoad(t, "work-1")
	c.Edit(t, harness.File, "etcd: "+harness.BundledVersions(t, previousPackagedKubernetes).Etcd, "etcd: 3.6.18")
	result := c.Apply(t)
	t.Log(result.Stderr)
	load.Finish(t)
	assert.Check(t, cmp.Regexp(`(?s)update etcd 3\.5\.33.*update etcd 3\.6\.18`, result.Stdout))
	assert.Check(t, !strings.Contains(result.Stdout, "drain"))
	assert.Check(t, cmp.Contains(result.Stdout, "stopped while etcd restarts"))
	const status = "cd /etc/kubernetes/pki/etcd && etcdctl endpoint status --cluster --cacert ca.crt --cert server.crt --key server.key"
	assert.Equal(t, strings.Count(c.SSH(t, "cp-1", status).OK(t), ", 3.6.18, "), 3)
}

// reboot is killed once the first node is back, and must not reboot that one again.
func (c upgrading) reboot(t *testing.T) {
	started := func(node string) string {
		return strings.Join(c.Podman(t, "container", "inspect", "--format", "{{.State.StartedAt}}", c.Container(node)), " ")
	}
	load, first, second := c.StartLoad(t, "work-1"), started("cp-1"), started("cp-2")
	run := c.Begin(t, "reboot", "cp-1", "CP-2", "--yes")
	run.AwaitStep(t, "done", "node/cp-1/reboot")
	run.Kill(t)
	again := started("cp-1")
	result := c.Slipway(t, "reboot", "cp-1", "cp-2", "--yes").Expect(t, 0)
	t.Log(result.Stderr)
	assert.Check(t, cmp.Contains(result.Output(), "finishes an earlier reboot"))
	load.Finish(t)
	assert.Check(t, again != first && started("cp-1") == again && started("cp-2") != second)
	assert.Equal(t, c.cordoned(t), "")
	c.ExpectSettled(t)
}
