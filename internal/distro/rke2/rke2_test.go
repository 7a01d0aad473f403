package rke2

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/distrotest"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

const (
	release = "kubernetes: {distribution: rke2, version: 1.34.10+rke2r1}\n"
	stacked = "pools: [{name: cp, roles: [control-plane, etcd], count: 3}, {name: work, roles: [worker], labels: {tier: a, node-role.kubernetes.io/a: ''}, taints: ['a=b:NoSchedule']}]\n"
	split   = "pools: [{name: db, roles: [etcd], count: 3}, {name: cp, roles: [control-plane]}, {name: work, roles: [worker]}]\n"
)

func describe(t *testing.T, file string) *distro.Cluster {
	return distrotest.DescribeFor(t, Distribution{}, file)
}

func servicesOf(t *testing.T, c *distro.Cluster, n *distro.Node) []node.Service {
	services, err := Distribution{}.Services(c, n)
	assert.NilError(t, err)
	return services
}

// A change to these files may restart RKE2 in every existing cluster.
func TestWhatNodesGet(t *testing.T) {
	for name, test := range map[string]struct {
		file   string
		adjust func(*distro.Cluster)
	}{
		"one-node": {`snapshots: {every: 6h, keep: 4}
network: {pods: 10.60.0.0/16, services: 10.50.0.0/20, domain: demo.test}
kubernetes:
  distribution: rke2
  featureGates: {ImageVolume: true}
  kubelet: {maxPods: 50}
  bundled: {rke2-ingress-nginx: {disabled: true}}
  extraArgs: {apiServer: {oidc-username-prefix: '$(HOME): #'}, controllerManager: {v: 1}, scheduler: {v: 2}, kubelet: {v: 3}, kubeProxy: {v: 4}, etcd: {snapshot-count: 5}}`, func(*distro.Cluster) {}},
		"ha":    {release + stacked, func(*distro.Cluster) {}},
		"split": {release + split, func(*distro.Cluster) {}},
		"air-gap": {release + "network: {cni: calico}\nregistries: [{host: docker.io, mirrors: ['https://cache.example.com']}]", func(c *distro.Cluster) {
			c.Offline, c.Nodes[0].Facts.Arch, c.Nodes[0].Facts.OS.Family = true, "arm64", hostinfo.Flatcar
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := describe(t, test.file)
			test.adjust(c)
			var b strings.Builder
			shown := map[string]bool{}
			for _, n := range c.Nodes {
				for _, s := range servicesOf(t, c, n) {
					fmt.Fprintf(&b, "==== %s: %s: needs %v, probes %q\n", n.Name, s.Title, s.Needs, s.Probes())
					for _, p := range s.Programs {
						fmt.Fprintf(&b, "-- %s: %s\n", p.Path, p.Ref)
					}
					for _, f := range s.Files {
						b.WriteString(Show(shown, f.Path, string(f.Content)))
					}
				}
			}
			golden.Assert(t, b.String(), name+".golden")
		})
	}
}

// Show gives a file's content only the first time, and never that of a script, which is fixed text.
func Show(shown map[string]bool, path, content string) string {
	if shown[content] || strings.HasSuffix(path, ".sh") {
		return "-- " + path + "\n"
	}
	shown[content] = true
	return "-- " + path + "\n" + strings.TrimSuffix(content, "\n") + "\n"
}

func TestSecretsStayOnServers(t *testing.T) {
	c := describe(t, release+split)
	for _, n := range c.Nodes {
		for _, s := range servicesOf(t, c, n) {
			for _, f := range s.Files {
				content := string(f.Content)
				assert.Check(t, isServer(n) || !strings.Contains(content, "SECRET"), "%s holds %s", n.Name, f.Path)
				if strings.Contains(content, "SECRET") || strings.Contains(content, c.Secrets.AgentToken) {
					assert.Check(t, f.Mode == 0o600 && f.Masked != "", f.Path)
				}
			}
		}
	}
}

func TestOtherNodesComingAndGoingRestartsNothing(t *testing.T) {
	c := describe(t, release+stacked)
	revision := func(n *distro.Node) string {
		services := servicesOf(t, c, n)
		return services[len(services)-1].Revision()
	}
	server, agent := c.Nodes[1], c.Nodes[3]
	before := revision(server) + revision(agent)
	c.Nodes = c.Nodes[1:]
	assert.Equal(t, revision(server)+revision(agent), before)
	address, err := serverOf(c, server)
	assert.NilError(t, err)
	assert.Equal(t, address, c.Nodes[1].PrivateAddress)
}

func TestReleases(t *testing.T) {
	const channels = `{"data": [{"id": "stable", "latest": "v1.35.7+rke2r1"}, {"id": "v1.34", "latest": "v1.34.10+rke2r1"}]}`
	assert.Check(t, cmp.Equal(newest(channels, "1.34"), "1.34.10+rke2r1"))
	assert.Check(t, cmp.Equal(newest(channels, "1.3")+newest("<html>", "1.34"), ""))

	const assets = "https://github.com/rancher/rke2/releases/download/v1.34.10%2Brke2r1/"
	url, member, checksums := origin(artifact.Ref{Name: program, Version: "1.34.10+rke2r1", Arch: "arm64"})
	assert.DeepEqual(t, []string{url, member, checksums}, []string{assets + "rke2.linux-arm64.tar.gz", "bin/rke2", assets + "sha256sum-arm64.txt"})
}

func TestPodTrafficStaysOnACloudsPrivateNetwork(t *testing.T) {
	cfg, err := config.Parse([]byte("{apiVersion: slipway/v1, name: a, provider: {hetzner: {location: fsn1, network: 10.7.0.0/16}}, kubernetes: {distribution: rke2}}"), config.Source{})
	assert.NilError(t, err)
	assert.Check(t, cmp.Equal(fmt.Sprint(wiring(cfg)), `map[calico:map[vethuMTU:1400] flannel:map[args:[--ip-masq --kube-subnet-mgr --iface-regex=^10\.7\.]]]`))
}
