package plain_test

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/distro"
	"slipway/internal/distro/plain"
)

// A change to these files restarts services in every existing cluster.
func TestWhatNodesGet(t *testing.T) {
	for name, test := range map[string]struct {
		file   string
		node   int
		adjust func(*distro.Cluster, *distro.Node)
	}{
		"control-plane": {stacked + "kubernetes: {version: 1.37.3}", 0, func(*distro.Cluster, *distro.Node) {}},
		"worker-arm64": {stacked + "kubernetes: {version: 1.34.4}", 3, func(_ *distro.Cluster, n *distro.Node) {
			n.Facts.Arch, n.Facts.Resolved = "arm64", true
		}},
		"offline-container": {"kubernetes: {version: 1.31.14, components: {containerd: 1.7.36}}", 0, func(c *distro.Cluster, n *distro.Node) {
			c.Offline, n.Facts.Container, n.Facts.CgroupV1, n.Facts.KernelMajor, n.Facts.Routes = true, true, true, 4, nil
		}},
		"etcd-only": {"pools: [{name: db, roles: [etcd], count: 3}, {name: cp, roles: [control-plane, worker]}]", 0, func(*distro.Cluster, *distro.Node) {}},
	} {
		t.Run(name, func(t *testing.T) {
			c := describe(t, test.file)
			test.adjust(c, c.Nodes[test.node])
			var b strings.Builder
			for _, s := range servicesOf(t, c, c.Nodes[test.node]) {
				fmt.Fprintf(&b, "==== %s: after %v, needs %v, probe %q, data %q\n", s.Title, s.After, s.Needs, s.Probe, s.Data)
				for _, p := range s.Programs {
					fmt.Fprintf(&b, "-- %s: %s\n", p.Path, p.Ref)
				}
				for _, image := range s.Images {
					fmt.Fprintf(&b, "-- image %s\n", image.Image())
				}
				for _, f := range s.Files {
					fmt.Fprintf(&b, "-- %s %s\n%s", f.Path, f.Mode, f.Content)
				}
			}
			golden.Assert(t, b.String(), name+".golden")
		})
	}
}

func TestManifests(t *testing.T) {
	manifests, err := plain.Distribution{}.Manifests(describe(t, stacked+"network: {services: 10.50.0.0/20, domain: demo.test}"))
	assert.NilError(t, err)
	var b strings.Builder
	for _, m := range manifests {
		fmt.Fprintf(&b, "==== %s\n%s", m.Title, m.YAML)
	}
	golden.Assert(t, b.String(), "manifests.golden")
}
