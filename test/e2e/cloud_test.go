//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/infra/aws/fakeaws"
	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/hetzner/fakehetzner"
	"slipway/internal/infra/linode/fakelinode"
	"slipway/test/harness"
	"slipway/test/moto"
)

func newHetzner(t *testing.T) *harness.Cloud {
	return harness.NewCloud(t, harness.Wiring{MTU: 1450, Routed: true}, func(s cloudtest.Settings) cloudtest.Fake {
		s.Specification = cloudtest.SpecPath(t, "hetzner.json")
		return fakehetzner.New(s)
	})
}

// newLinode has no bridge for the VLAN to the bastion, which shares the private one.
func newLinode(t *testing.T) *harness.Cloud {
	return harness.NewCloud(t, harness.Wiring{MTU: 1500}, func(s cloudtest.Settings) cloudtest.Fake {
		s.Specification = cloudtest.SpecPath(t, "linode.json")
		return fakelinode.New(s)
	})
}

func newAWS(t *testing.T) *harness.Cloud {
	return harness.NewCloud(t, harness.Wiring{MTU: 9001, Routed: true, DefaultRoute: true}, func(s cloudtest.Settings) cloudtest.Fake {
		return fakeaws.New(t, s)
	})
}

// provider is the file's provider line. The entries are those that only this cloud or this test has.
func provider(cloud *harness.Cloud, name, entries string) string {
	return fmt.Sprintf("provider: {%s: {network: %s, sshKeys: [{file: ~/%s.pub}], %s}}\n", name, cloud.Network, harness.KeyFile, entries)
}

func TestHetzner(t *testing.T) {
	runsIn(t, quick)
	cloud := newHetzner(t)
	mirror := cloud.Mirror(t, kubernetes)
	c := newOnCloud(t, cloud, provider(cloud, "hetzner", "location: fsn1")+`kubernetes: {version: `+kubernetes+`}
artifacts: {mirror: '`+mirror.URL+`'}
pools:
  - {name: cp, count: 3, roles: [control-plane, etcd, worker]}
  - {name: work, count: 1, roles: [worker], image: debian-12, private: true, join: self}
`)
	step := inOrder(t)
	step("plan", func(t *testing.T) { c.firstPlan(t, "EUR") })
	step("apply", func(t *testing.T) {
		c.apply(t)
		c.expectMasqueraded(t, mirror)
	})
	step("kubectl through the load balancer", func(t *testing.T) {
		c.expectBalanced(t)
		assert.NilError(t, c.Kubectl(t).Ready(t, "cp-1", "cp-2", "cp-3", "work-1"))
	})
	step("check", c.check)
	step("closed ports", func(t *testing.T) { c.expectClosed(t, "cp-1", etcdPort, etcdPeerPort, kubeletPort) })
	step("host keys", c.hostKeys)
	step("scale", onlyFrom(exhaustive, func(t *testing.T) { c.scale(t, "cp-1", "cp-2", "cp-3", "work-1") }))
	step("destroy", c.destroy)
}

func TestLinode(t *testing.T) {
	runsIn(t, full)
	cloud := newLinode(t)
	mirror := cloud.Mirror(t, kubernetes)
	// The control plane runs Debian 12, because its nft crashes on the sets that kube-proxy's newer nft makes.
	c := newOnCloud(t, cloud, provider(cloud, "linode", "region: us-east")+`kubernetes: {distribution: kubeadm, version: `+kubernetes+`}
artifacts: {mirror: '`+mirror.URL+`'}
pools:
  - {name: cp, count: 1, roles: [control-plane, etcd, worker], image: debian-12}
  - {name: work, count: 1, roles: [worker], private: true, join: self}
`)
	step := inOrder(t)
	step("plan", func(t *testing.T) { c.firstPlan(t, "USD") })
	step("apply", func(t *testing.T) {
		c.apply(t)
		c.expectMasqueraded(t, mirror)
		assert.NilError(t, c.Kubectl(t).Ready(t, "cp-1", "work-1"))
	})
	step("check", c.check)
	step("closed ports", func(t *testing.T) { c.expectClosed(t, "cp-1", etcdPort, etcdPeerPort, kubeletPort) })
	step("host keys", c.hostKeys)
	step("scale", func(t *testing.T) { c.scale(t, "cp-1", "work-1") })
	step("destroy", c.destroy)
}

func TestAWS(t *testing.T) {
	runsIn(t, full)
	cloud, store := newAWS(t), moto.Start(t)
	bucket, err := http.NewRequestWithContext(t.Context(), http.MethodPut, store+"/clusters", nil)
	assert.NilError(t, err)
	made, err := http.DefaultClient.Do(bucket)
	assert.NilError(t, err)
	assert.NilError(t, made.Body.Close())
	assert.Equal(t, made.StatusCode, http.StatusOK)
	mirror := cloud.Mirror(t, kubernetes)
	c := newOnCloud(t, cloud, provider(cloud, "aws", "region: eu-west-1")+`kubernetes: {version: `+kubernetes+`, api: {port: 443}}
network: {cni: builtin}
state: {s3: {bucket: clusters, region: us-east-1, endpoint: '`+store+`'}}
artifacts: {mirror: '`+mirror.URL+`'}
pools:
  - {name: etcd, count: 1, roles: [etcd], type: t3.small}
  - {name: cp, count: 2, roles: [control-plane, worker]}
  - {name: work, count: 1, roles: [worker], private: true, join: self}
`)
	name := func(slot string) string {
		return "ip-" + strings.ReplaceAll(cloud.Guest(t, c.Name+"-"+slot).Private.String(), ".", "-") + ".eu-west-1.compute.internal"
	}
	step := inOrder(t)
	step("apply", func(t *testing.T) {
		c.apply(t)
		c.expectMasqueraded(t, mirror)
	})
	step("nodes have their private DNS names", func(t *testing.T) {
		c.expectBalanced(t)
		assert.NilError(t, c.Kubectl(t).Ready(t, name("cp-1"), name("cp-2"), name("work-1")))
	})
	step("check", c.check)
	step("closed ports", func(t *testing.T) {
		c.expectClosed(t, "etcd-1", etcdPort, etcdPeerPort)
		c.expectClosed(t, "cp-1", kubeletPort)
	})
	step("host keys", c.hostKeys)
	step("destroy", c.destroy)
}

func (c *onCloud) firstPlan(t *testing.T, currency string) {
	text := c.run(t, "plan", "--detailed-exitcode").Expect(t, exitChanges).Stdout
	assert.Check(t, cmp.Regexp(`[1-9]\d*\.\d\d `+currency, text))
	assert.Check(t, cmp.Regexp(`(?im)^.*warning.*SSH.*open`, text))
	assert.Check(t, cmp.Regexp(`(?im)^.*warning.*API.*open`, text))
	assert.Check(t, cmp.Len(c.cloud.Fake.Inventory(), 0), "the plan made something")
}

func (c *onCloud) expectMasqueraded(t *testing.T, mirror *harness.Server) {
	assert.Check(t, mirror.Served(c.cloud.Console(t, c.Name+"-bastion"), "kubelet"), "the private worker's download did not come from the bastion's address")
}

// expectBalanced shows that a kubeconfig names no server's own address.
func (c *onCloud) expectBalanced(t *testing.T) {
	server, err := url.Parse(c.Kubectl(t).Run(t, "config", "view", "-o", "jsonpath={.clusters[0].cluster.server}").OK(t))
	assert.NilError(t, err)
	for _, guest := range c.cloud.Fake.Guests() {
		assert.Check(t, server.Hostname() != guest.Public.String(), "the kubeconfig names %s", guest.Name)
	}
}

// scale adds a worker to these nodes, and takes it away.
func (c *onCloud) scale(t *testing.T, nodes ...string) {
	before, containers := c.cloud.Fake.Inventory(), c.cloud.Containers(t)
	c.Edit(t, harness.File, "work, count: 1", "work, count: 2")
	c.apply(t)
	assert.NilError(t, c.Kubectl(t).Ready(t, append(nodes, "work-2")...))

	c.Edit(t, harness.File, "work, count: 2", "work, count: 1")
	c.run(t, "apply", "--yes").Expect(t, exitRefused, "--allow-remove work-2")
	c.apply(t, "--allow-remove", "work-2")
	assert.NilError(t, c.Kubectl(t).Ready(t, nodes...))
	assert.DeepEqual(t, c.cloud.Fake.Inventory(), before)
	assert.DeepEqual(t, c.cloud.Containers(t), containers)
}
