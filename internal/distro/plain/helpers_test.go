package plain_test

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
	"slipway/internal/distro/distrotest"
	"slipway/internal/distro/plain"
	"slipway/internal/node"
)

const stacked = "pools: [{name: cp, roles: [control-plane, etcd], count: 3}, {name: work, roles: [worker], count: 2}]\n"

func describe(t *testing.T, file string) *distro.Cluster {
	return distrotest.DescribeFor(t, plain.Distribution{}, file)
}

func servicesOf(t *testing.T, c *distro.Cluster, n *distro.Node) []node.Service {
	services, err := plain.Distribution{}.Services(c, n)
	assert.NilError(t, err)
	return services
}

// filesOf also demands that services which share a file agree on it, or each would undo the other's for ever.
func filesOf(t *testing.T, c *distro.Cluster, n *distro.Node) map[string]node.File {
	files := map[string]node.File{}
	for _, s := range servicesOf(t, c, n) {
		for _, f := range s.Files {
			if earlier, shared := files[f.Path]; shared {
				assert.DeepEqual(t, f, earlier)
			}
			files[f.Path] = f
		}
	}
	return files
}
