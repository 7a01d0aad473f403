package distrotest

import (
	"fmt"
	"slices"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

var topologies = map[string]string{
	"one node":  "pools: [{name: all, roles: [control-plane, etcd, worker]}]\n",
	"stacked":   "pools: [{name: cp, roles: [control-plane, etcd], count: 3}, {name: work, roles: [worker], count: 2}]\n",
	"dedicated": "pools: [{name: db, roles: [etcd], count: 3}, {name: cp, roles: [control-plane], count: 2}, {name: work, roles: [worker]}]\n",
	"no CNI":    "network: {cni: none}\npools: [{name: cp, roles: [control-plane, etcd]}, {name: work, roles: [worker]}]\n",
}

// variants each add services to a node, or take some away.
var variants = map[string]func(*distro.Cluster){
	"as it is":      func(*distro.Cluster) {},
	"offline":       func(c *distro.Cluster) { c.Offline = true },
	"node balancer": func(c *distro.Cluster) { c.Endpoint = distro.NodeBalancer },
	"no snapshots":  func(c *distro.Cluster) { c.Config.Snapshots.Disabled = true },
	"RHEL hosts": func(c *distro.Cluster) {
		for _, n := range c.Nodes {
			n.Facts.OS.Family = hostinfo.RHEL
			n.Facts.Firewalld = true
			n.Facts.Units = []string{"etcd.service"}
		}
	},
}

// CheckDependencies renders clusters of several shapes, and fails if a service or manifest waits for a name that means nothing.
// name is the distribution's in a cluster file.
func CheckDependencies(t *testing.T, name string, d distro.Distribution) {
	for topology, pools := range topologies {
		for variant, adjust := range variants {
			t.Run(topology+", "+variant, func(t *testing.T) {
				c := DescribeFor(t, d, fmt.Sprintf("kubernetes: {distribution: %s}\n%s", name, pools))
				adjust(c)
				checkDependencies(t, d, c)
			})
		}
	}
}

func checkDependencies(t *testing.T, d distro.Distribution, c *distro.Cluster) {
	var all []node.Service
	for _, n := range c.Nodes {
		services, err := d.Services(c, n)
		assert.NilError(t, err)
		assert.Check(t, has(services, distro.Kubelet) == n.RunsPods(), "%s must have a kubelet just if it runs pods", n.Name)
		for _, s := range services {
			for _, name := range s.After {
				assert.Check(t, !s.Is(name) && has(services, name), "%s is after %q, which is no other service of %s", s.Name, name, n.Name)
			}
		}
		all = append(all, services...)
	}
	checkNeeds := func(who string, needs []string) {
		for _, name := range needs {
			assert.Check(t, distro.IsStandardService(name) || has(all, name), "%s needs %q, which no node has", who, name)
		}
	}
	for _, s := range all {
		checkNeeds(s.Name, s.Needs)
	}

	manifests, err := d.Manifests(c)
	assert.NilError(t, err)
	var names []string
	for _, m := range manifests {
		names = append(names, m.Name)
	}
	assert.Check(t, slices.Contains(names, distro.AccessManifest), "no manifest is named %s", distro.AccessManifest)
	for _, m := range manifests {
		checkNeeds(m.Name, m.Needs)
		if m.After != "" {
			assert.Check(t, m.After != m.Name && slices.Contains(names, m.After), "%s is after %q, which is no other manifest", m.Name, m.After)
		}
	}
}

func has(services []node.Service, name string) bool {
	return slices.ContainsFunc(services, func(s node.Service) bool { return s.Is(name) })
}
