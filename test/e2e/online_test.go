//go:build e2e

package e2e

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// online is a cluster with no bundle. slipway downloads from a mirror, and nodes pull from a registry.
type online struct {
	*harness.Cluster
	hosts    []*harness.Host
	registry *harness.Server
	// from and to are the file's versions before and after the upgrade.
	from, to string
}

func TestOnline(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": full}, func(t *testing.T, distribution string) {
		f := harness.NewOpenFleet(t, harness.HostSpec{Name: "cp"}, harness.HostSpec{Name: "work"})
		f.Resolver(t, 1, netip.MustParseAddr(f.Gateway()))
		mirror := f.Mirror(t, previousKubernetes, kubernetes)
		versions := func(version string) string {
			return "version: " + version + ", components: " + harness.Components(t, version)
		}
		c := online{hosts: f.Hosts, registry: f.Mirror(t, previousKubernetes, kubernetes), from: versions(previousKubernetes), to: versions(kubernetes)}
		f.GoOnline()
		c.Cluster = f.Cluster(t, f.Provider()+`kubernetes: {distribution: `+distribution+`, `+c.from+`}
artifacts: {mirror: '`+mirror.URL+`'}
registries:
  - {host: registry.k8s.io, mirrors: ['`+c.registry.URL+`']}
  - {host: docker.io, mirrors: ['`+c.registry.URL+`']}
pools:
  - {name: cp, roles: [control-plane, etcd, worker], hosts: `+harness.List(f.Hosts[0])+`}
  - {name: work, roles: [worker], hosts: `+harness.List(f.Hosts[1])+`}
`)
		step := inOrder(t)
		step("create", c.create)
		if distribution == "kubeadm" {
			step("upgrade with the registry down", c.registryDown)
		}
		step("upgrade", c.upgrade)
	}, needFullBundle)
}

func (c online) create(t *testing.T) {
	c.Apply(t)
	for _, h := range c.hosts {
		assert.Check(t, c.registry.Served(h, "/pause/blobs/"), "%s did not pull", h.Name)
	}
	assert.DeepEqual(t, c.Check(t), append(allChecks, "outside-dns"))
}

// running identifies each container, and the processes of containerd and the kubelet.
func (c online) running(t *testing.T) (all []string) {
	for _, h := range c.hosts {
		containers := strings.Fields(h.Sh(t, "crictl ps --quiet --namespace kube-system"))
		assert.Assert(t, len(containers) > 0)
		slices.Sort(containers)
		all = append(append(all, containers...), h.Sh(t, "systemctl show -P MainPID containerd kubelet"))
	}
	return all
}

func (c online) registryDown(t *testing.T) {
	before, load := c.running(t), c.StartWrites(t)
	c.registry.SetDown(true)
	defer c.registry.SetDown(false)
	c.Edit(t, harness.File, c.from, c.to)
	failure := c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "/pull", "pull registry.k8s.io/kube-proxy:v"+kubernetes, "failed to do request")
	t.Log(failure.Stderr)
	load.AwaitWrites(t, 5)
	load.Finish(t)
	assert.DeepEqual(t, c.running(t), before)
	c.Slipway(t, "status").OK(t)

	// The state holds nothing of the upgrade, so the edit can be taken back.
	c.Edit(t, harness.File, c.to, c.from)
	c.ExpectSettled(t)
}

func (c online) upgrade(t *testing.T) {
	load := c.StartWrites(t)
	c.Edit(t, harness.File, c.from, c.to)
	t.Log(c.Apply(t).Stderr)
	load.Finish(t)
	k := c.Kubectl(t)
	assert.Check(t, cmp.Contains(k.Run(t, "version").OK(t), "Server Version: v"+kubernetes))
	kubelets := k.Run(t, "get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}").OK(t)
	assert.Check(t, cmp.DeepEqual(strings.Fields(kubelets), []string{"v" + kubernetes, "v" + kubernetes}))
	assert.DeepEqual(t, c.Check(t), append(allChecks, "outside-dns"))
}
