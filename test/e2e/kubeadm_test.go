//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

var kubeadmFile = `provider: {local: {}}
kubernetes:
  distribution: kubeadm
  version: ` + kubernetes + `
  featureGates: {QOSReserved: true}
  extraArgs:
    controllerManager:
      cluster-name: '` + strings.ReplaceAll(awkward, "'", "''") + `'
    scheduler: {v: 1}
    kubeProxy: {config-sync-period: 11m}
pools:
  - {name: cp, roles: [control-plane, etcd], count: 3}
  - {name: work, roles: [worker]}
`

type kubeadm struct{ *harness.Cluster }

func TestKubeadm(t *testing.T) {
	runsIn(t, quick)
	c := kubeadm{harness.NewCluster(t, kubeadmFile)}
	c.Apply(t)
	assert.NilError(t, c.Kubectl(t).Ready(t, "cp-1", "cp-2", "cp-3", "work-1"))

	t.Run("check", func(t *testing.T) { assert.DeepEqual(t, c.Check(t), allChecks) })
	t.Run("kubeadm's own commands", c.ownCommands)
	t.Run("settings", c.settings)
	t.Run("certificates", func(t *testing.T) { expectValidExport(t, c.Cluster, "work-1") })
	t.Run("logs", func(t *testing.T) { expectSupportArchive(t, c.Cluster, "cp-2", "work-1") })
	t.Run("edited manifest", c.editedManifest)
	t.Run("bad flag", onlyFrom(full, c.badFlag))
}

// podArgs returns the arguments of the running program, as the kernel has them.
func (c kubeadm) podArgs(t *testing.T, node, program string) []string {
	out := c.SSH(t, node, "cat /proc/$(pgrep -f '^"+program+" ')/cmdline").OK(t)
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}

func (c kubeadm) ownCommands(t *testing.T) {
	expiry := c.SSH(t, "cp-2", "kubeadm certs check-expiration").OK(t)
	assert.Check(t, !strings.Contains(expiry, "MISSING") && !strings.Contains(expiry, "Error"), expiry)
	for _, name := range []string{"admin.conf", "apiserver", "controller-manager.conf", "etcd-healthcheck-client", "etcd-peer", "super-admin.conf"} {
		assert.Check(t, cmp.Regexp(`(?m)^`+name+` .* 364d .* no\b`, expiry))
	}
	token := c.SSH(t, "cp-3", "kubeadm token create").OK(t)
	listed := strings.Split(c.SSH(t, "cp-1", "kubeadm token list").OK(t), "\n")[1:]
	listed = slices.DeleteFunc(listed, func(line string) bool { return strings.Contains(line, "<invalid>") })
	assert.Assert(t, len(listed) == 1 && strings.HasPrefix(listed[0], token), "the valid tokens are %q", listed)

	published := c.Kubectl(t).Run(t, "get", "configmap", "kubeadm-config", "-n", "kube-system", "-o", "jsonpath={.data.ClusterConfiguration}").OK(t)
	assert.Check(t, cmp.Contains(published, "kubernetesVersion: v"+kubernetes))
	assert.Check(t, cmp.Contains(published, "QOSReserved=true"))
	assert.Check(t, !strings.Contains(published, "initial-cluster"), published)
}

func (c kubeadm) settings(t *testing.T) {
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		assert.Check(t, cmp.Contains(c.podArgs(t, "cp-2", program), "--feature-gates=QOSReserved=true"), program)
	}
	assert.Check(t, cmp.Contains(c.podArgs(t, "cp-1", "kube-controller-manager"), "--cluster-name="+awkward))
	assert.Check(t, cmp.Contains(c.podArgs(t, "work-1", "kube-proxy"), "--config-sync-period=11m"))
	assert.Check(t, cmp.Contains(c.podArgs(t, "work-1", "kube-proxy"), "--proxy-mode=nftables"))
	assert.Equal(t, c.SSH(t, "work-1", "kubeadm version -o short").OK(t), "v"+kubernetes)
	assert.Check(t, cmp.Contains(c.SSH(t, "work-1", "crictl --version").OK(t), c.Outputs(t).Versions.Crictl))
	assert.Equal(t, c.SSH(t, "work-1", "find /etc/kubernetes -name '*.key'").OK(t), "/etc/kubernetes/pki/kubelet.key")
}

func (c kubeadm) expectPending(t *testing.T, want ...string) {
	var ids []string
	for _, step := range c.Pending(t).Steps {
		if !strings.HasPrefix(step.ID, "cluster/copy") {
			ids = append(ids, step.ID)
		}
	}
	assert.DeepEqual(t, ids, append(want, "cluster/ready"))
}

func (c kubeadm) editedManifest(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	before := c.SSH(t, "cp-2", "cat", manifest).OK(t)
	c.SSH(t, "cp-2", "echo '# edited' >>"+manifest).OK(t)
	c.expectPending(t, "node/cp-2/kube-apiserver")
	c.Apply(t)
	assert.Equal(t, c.SSH(t, "cp-2", "cat", manifest).OK(t), before)
}

func (c kubeadm) badFlag(t *testing.T) {
	c.Edit(t, harness.File, "scheduler: {v: 1}", "scheduler: {no-such-flag: 1}")
	c.expectPending(t, "node/cp-1/kube-scheduler", "node/cp-1/kubeadm-config", "node/cp-2/kube-scheduler", "node/cp-3/kube-scheduler")
	c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "cp-1: node/cp-1/kube-scheduler", "keeps exiting", "unknown flag: --no-such-flag", "was rolled back, and is healthy again")
	assert.Check(t, cmp.Contains(c.podArgs(t, "cp-2", "kube-scheduler"), "--v=1"), "the roll went on past a failure")

	c.Edit(t, harness.File, "no-such-flag: 1", "v: 1")
	c.Apply(t)
	assert.Check(t, cmp.Contains(c.podArgs(t, "cp-1", "kube-scheduler"), "--v=1"))
}
