//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

// The host has Debian's containerd with a root and a runtime of its own, what flannel leaves, and two closed FORWARD chains.
const useHost = `
printf 'version = 2\nroot = "/var/their data"\n%s' "$1" >/etc/containerd/config.toml
systemctl restart containerd
ctr namespaces create theirs
mkdir -p /etc/cni/net.d && echo '{}' >/etc/cni/net.d/10-flannel.conflist
ip link add flannel.1 up type vxlan id 1 dstport 8472
iptables -P FORWARD DROP
iptables-legacy -P FORWARD DROP`

const theirRuntime = `[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.theirs]
runtime_type = "io.containerd.runc.v2"
options = {SystemdCgroup = true}
`

func TestUsedHost(t *testing.T) {
	runsIn(t, full)
	f := harness.NewOpenFleet(t, harness.HostSpec{Name: "used"})
	h := f.Hosts[0]
	h.InstallDebianPackages(t)
	h.Sh(t, useHost, theirRuntime)
	c := f.Cluster(t, f.Provider()+"kubernetes: {version: "+kubernetes+"}\n"+
		"pools: [{name: all, roles: [control-plane, etcd, worker], hosts: "+harness.List(h)+"}]\n")
	const dropIn = "/etc/containerd/conf.d/theirs.toml"
	runPod := func(t *testing.T, name string, flags ...string) {
		image := c.Outputs(t).Versions.Ref(artifact.BusyboxImage, "").Image()
		c.Kubectl(t).Run(t, append([]string{"run", name, "--image", image, "--restart=Never"}, flags...)...).OK(t)
	}
	awaitSuccess := func(t *testing.T, name string) {
		c.Kubectl(t).Run(t, "wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/"+name, "--timeout=2m").OK(t)
	}

	step := inOrder(t)
	step("preflight names the leftovers", func(t *testing.T) {
		c.Slipway(t, "plan").Expect(t, exitRefused,
			"/etc/cni/net.d/10-flannel.conflist", "removes the tunnel of an earlier pod network", "the runtime theirs will be lost")
		h.Sh(t, "mv /etc/cni/net.d/10-flannel.conflist /root && ip link delete flannel.1")
		h.Write(t, dropIn, "version = 3\n"+theirRuntime)
	})
	step("pods have traffic", func(t *testing.T) {
		c.Apply(t)
		assert.DeepEqual(t, c.Check(t), oneNodeChecks)
	})
	step("containerd keeps its root", func(t *testing.T) {
		assert.Check(t, cmp.DeepEqual(strings.Fields(h.Sh(t, "ctr namespaces list --quiet")), []string{"k8s.io", "theirs"}))
		h.Sh(t, `test -n "$(ls '/var/their data/io.containerd.grpc.v1.cri/sandboxes')"`)
	})
	step("a drop-in's runtime runs pods", func(t *testing.T) {
		c.Write(t, "class.yaml", "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: theirs}, handler: theirs}")
		c.Kubectl(t).Run(t, "apply", "-f", "class.yaml").OK(t)
		runPod(t, "theirs", "--overrides", `{"spec": {"runtimeClassName": "theirs"}}`)
		awaitSuccess(t, "theirs")
	})
	step("a bundled image stays usable after a failed pull", func(t *testing.T) {
		runPod(t, "always", "--image-pull-policy=Always")
		k := c.Kubectl(t)
		harness.Eventually(t, "the pull to fail", func() error {
			if state := k.Run(t, "get", "pod/always").OK(t); !strings.Contains(state, "ImagePull") {
				return errors.New(state)
			}
			return nil
		})
		runPod(t, "later")
		awaitSuccess(t, "later")
	})
	step("destroy leaves the host's own", func(t *testing.T) {
		c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
		assert.Check(t, cmp.Equal(h.Sh(t, "ctr namespaces list --quiet"), "theirs"))
		assert.Check(t, cmp.Equal(h.Sh(t, "ls /etc/containerd/conf.d"), "theirs.toml"))
		assert.Check(t, cmp.Equal(h.Sh(t, "iptables-legacy -S FORWARD"), "-P FORWARD DROP"))
	})
}
