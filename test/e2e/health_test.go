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

// killerScript stands in for a setting that a program dies of late. It kills whatever has one of two harmless flags,
// and containerd while it knows a certain registry, six seconds after that has opened a port.
const killerScript = `while sleep 0.5; do
	doomed=$(grep -lszx -e '--v=[3]' -e '--log-level=[w]arn' /proc/[0-9]*/cmdline)
	[ ! -e /etc/containerd/certs.d/doomed.test/hosts.toml ] || doomed=$(grep -lsx containerd /proc/[0-9]*/comm)
	for pid in $(echo "$doomed" | cut -d/ -f3); do
		if ss -Hltnp | grep -q "pid=$pid," && mkdir "/run/doomed-$pid" 2>/dev/null; then (sleep 6 && kill -KILL "$pid") & fi
	done
done`

// watched is a cluster whose file is written anew for each case.
type watched struct {
	*harness.Cluster
	distribution, version string
	// head is the file up to its settings, and pools its last part.
	head, pools string
	nodes       []string
}

func newWatched(t *testing.T, distribution, pools string, nodes ...string) *watched {
	c := &watched{Cluster: harness.NewCluster(t, "provider: {local: {}}\n"), distribution: distribution, version: kubernetes, pools: pools, nodes: nodes}
	c.head = c.Read(t, harness.File)
	if distribution == "rke2" {
		c.version = standIn
		c.UseBundle(harness.NewRepository(t).BundleRKE2(t, "canal", standIn))
	}
	c.set(t, "")
	return c
}

// set writes the file with these further keys of its kubernetes section.
func (c *watched) set(t *testing.T, settings string) {
	c.Write(t, harness.File, c.head+"kubernetes: {distribution: "+c.distribution+", version: "+c.version+", "+settings+"}\n"+c.pools)
}

func (c *watched) startKiller(t *testing.T) {
	for _, name := range c.nodes {
		c.Console(name).Write(t, "/run/killer.sh", killerScript)
		c.Console(name).Sh(t, "systemd-run --quiet --unit killer sh /run/killer.sh")
	}
}

// pid returns that of the program's one process on the node.
func (c *watched) pid(t *testing.T, node, program string) string {
	return c.Console(node).Sh(t, `grep -lsx "$(printf %.15s "$1")" /proc/[0-9]*/comm | cut -d/ -f3 | sort -n | head -n 1`, program)
}

// expectRolledBack applies the file, and expects that the program's change stops at one node and is undone there.
func (c *watched) expectRolledBack(t *testing.T, program string, nodes ...string) {
	before := map[string]string{}
	for _, name := range nodes {
		before[name] = c.pid(t, name, program)
		assert.Assert(t, before[name] != "", "%s does not run on %s", program, name)
	}
	c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, program, "was rolled back, and is healthy again")
	restarted := 0
	for _, name := range nodes {
		if c.pid(t, name, program) != before[name] {
			restarted++
		}
	}
	assert.Check(t, cmp.Equal(restarted, 1), "nodes on which %s restarted", program)
	c.set(t, "")
	c.Slipway(t, "status").OK(t)
}

const twoControlPlanes = "pools: [{name: db, roles: [etcd]}, {name: cp, roles: [control-plane, worker], count: 2}]\n"

func TestSafetyLateDeath(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := newWatched(t, distribution, twoControlPlanes, "db-1", "cp-1", "cp-2")
		c.Apply(t)
		c.startKiller(t)
		for _, dying := range [][2]string{
			{"kubelet", "kubelet"}, {"kube-proxy", "kubeProxy"}, {"kube-scheduler", "scheduler"},
			{"kube-controller-manager", "controllerManager"}, {"kube-apiserver", "apiServer"},
		} {
			t.Run(dying[0], func(t *testing.T) {
				c.set(t, "extraArgs: {"+dying[1]+": {v: 3}}")
				c.expectRolledBack(t, dying[0], "cp-1", "cp-2")
			})
		}
		t.Run("etcd", func(t *testing.T) {
			c.set(t, "extraArgs: {etcd: {log-level: warn}}")
			c.expectRolledBack(t, "etcd", "db-1")
		})
		t.Run("containerd", func(t *testing.T) {
			c.set(t, "")
			c.Write(t, harness.File, c.Read(t, harness.File)+"registries: [{host: doomed.test, mirrors: ['https://mirror.doomed.test']}]\n")
			c.expectRolledBack(t, "containerd", "cp-1", "cp-2")
		})
		t.Run("leader", c.diesAsLeader)
		t.Run("drain", c.drainsForStaticCPUs)
	})
}

// diesAsLeader uses a mask that only the controller which hands out pod ranges looks at. A standby never starts that.
func (c *watched) diesAsLeader(t *testing.T) {
	c.set(t, "extraArgs: {controllerManager: {allocate-node-cidrs: true, node-cidr-mask-size: 8}}")
	c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "cp-1: ", "--node-cidr-mask-size", "was rolled back, and is healthy again")
	for _, name := range []string{"cp-1", "cp-2"} {
		process := c.Console(name).Sh(t, `tr '\0' ' ' <"/proc/$1/cmdline" && grep State "/proc/$1/status"`, c.pid(t, name, "kube-controller-manager"))
		assert.Check(t, !strings.Contains(process, "node-cidr-mask-size") && !strings.Contains(process, "(stopped)"), "%s: %s", name, process)
	}
	c.set(t, "")
	c.Slipway(t, "status").OK(t)
}

const staticCPUs = `kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: "0"}`

// expectPolicies applies the file, and expects every kubelet to have written its checkpoints under the policies.
func (c *watched) expectPolicies(t *testing.T, cpu, memory string, nodes ...string) harness.Result {
	result := c.Apply(t)
	for _, name := range nodes {
		assert.Check(t, cmp.Contains(c.Console(name).Sh(t, "cat /var/lib/kubelet/cpu_manager_state"), `"policyName":"`+cpu+`"`))
		assert.Check(t, cmp.Contains(c.Console(name).Sh(t, "cat /var/lib/kubelet/memory_manager_state"), `"policyName":"`+memory+`"`))
	}
	c.Slipway(t, "status").OK(t)
	c.ExpectSettled(t)
	return result
}

func (c *watched) drainsForStaticCPUs(t *testing.T) {
	c.set(t, staticCPUs)
	output := c.expectPolicies(t, "static", "None", "cp-1", "cp-2").Output()
	for _, name := range []string{"cp-1", "cp-2"} {
		assert.Check(t, cmp.Contains(output, "node/"+name+"/drain"))
		assert.Check(t, !harness.Get[corev1.Node](t, c.Kubectl(t), "node", name).Spec.Unschedulable, name)
	}
}

func TestSafetyKubeletSettings(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive, "rke2": exhaustive}, func(t *testing.T, distribution string) {
		c := newWatched(t, distribution, "", "node-1")
		c.Apply(t)
		c.startKiller(t)
		t.Run("static CPUs", func(t *testing.T) {
			c.set(t, staticCPUs)
			c.expectPolicies(t, "static", "None", "node-1")
			c.set(t, "")
			c.expectPolicies(t, "none", "None", "node-1")
		})
		t.Run("rollback past a new checkpoint", func(t *testing.T) {
			c.set(t, staticCPUs+", extraArgs: {kubelet: {v: 3}}")
			c.expectRolledBack(t, "kubelet", "node-1")
		})
		t.Run("static memory", c.staticMemory)
		t.Run("scheduler", func(t *testing.T) {
			c.set(t, "extraArgs: {scheduler: {v: 3}}")
			c.expectRolledBack(t, "kube-scheduler", "node-1")
		})
		if distribution != "rke2" {
			t.Run("folder", c.dropInFolder)
		}
	})
}

func (c *watched) staticMemory(t *testing.T) {
	for _, amount := range []string{"200Mi", "300Mi"} {
		c.set(t, "extraArgs: {kubelet: {memory-manager-policy: Static, system-reserved: memory="+amount+", reserved-memory: '0:memory="+amount+"'}}")
		c.expectPolicies(t, "none", "Static", "node-1")
	}
}

func (c *watched) dropInFolder(t *testing.T) {
	const pool = "pools: [{name: node, roles: [control-plane, etcd, worker], files: [%s]}]\n"
	dropIn := func(pods string) string {
		return `{path: /etc/kubelet.d/pods.conf, content: "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: ` + pods + `"}`
	}
	setFiles := func(files string) {
		c.pools = strings.Replace(pool, "%s", files, 1)
		c.set(t, "extraArgs: {kubelet: {config-dir: /etc/kubelet.d/}}")
	}
	setFiles("")
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "kubernetes.extraArgs.kubelet.config-dir names /etc/kubelet.d", "nothing was changed")
	for _, step := range []struct{ files, pods string }{{dropIn("51"), "51"}, {dropIn("52"), "52"}, {"", "110"}} {
		setFiles(step.files)
		c.Apply(t)
		assert.Equal(t, c.Kubectl(t).Run(t, "get", "node/node-1", "-o", "jsonpath={.status.capacity.pods}").OK(t), step.pods)
	}
}

// TestSafetyCrashLoop has a unit's own time limit end the kubelet, after its port opens and from its first start.
func TestSafetyCrashLoop(t *testing.T) {
	runsIn(t, exhaustive)
	const pool = "pools: [{name: node, roles: [control-plane, etcd, worker]"
	c := newWatched(t, "plain", pool+`, files: [{path: /etc/systemd/system/kubelet.service.d/limit.conf, content: "[Service]\nRuntimeMaxSec=3\n"}]}]`+"\n")
	for range 2 {
		c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "kubelet.service does not stay up")
	}
	for range 2 {
		assert.Check(t, cmp.Contains(c.Slipway(t, "status").Expect(t, exitUnhealthy).Stdout, "kubelet.service does not stay up"))
	}
	c.pools = pool + "}]\n"
	c.set(t, "")
	c.Apply(t)
	c.Slipway(t, "status").OK(t)
	c.ExpectSettled(t)
}
