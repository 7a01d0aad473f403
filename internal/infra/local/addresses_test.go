package local

import (
	"fmt"
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/config"
	"slipway/internal/fail"
)

func parse(t assert.TestingT, text string) *config.Cluster {
	cfg, err := config.Parse([]byte("apiVersion: slipway/v1\n"+text), config.Source{Name: "test"})
	assert.NilError(t, err)
	return cfg
}

func TestAddressesAreUniqueAndKeptAsTheClusterGrows(t *testing.T) {
	subnet := netip.MustParsePrefix("192.0.2.0/24")
	rapid.Check(t, func(t *rapid.T) {
		nodes := parse(t, fmt.Sprintf(`name: demo
provider: {local: {}}
pools: [{name: cp, roles: [control-plane, etcd], count: %d}, {name: work, roles: [worker], count: %d}]`,
			rapid.IntRange(1, controlPlaneAddresses).Draw(t, "cp"), rapid.IntRange(0, 191).Draw(t, "work"))).Nodes()
		earlier := rapid.Permutation(nodes).Draw(t, "order")[:rapid.IntRange(0, len(nodes)).Draw(t, "earlier")]
		recorded := assignAddresses(earlier, subnet, nil)
		assigned := assignAddresses(nodes, subnet, recorded)

		assert.Equal(t, len(recorded), len(earlier))
		for name, identity := range recorded {
			assert.Equal(t, assigned[name], identity)
		}
		taken := map[int]bool{0: true, 1: true, balancerOffset: true, 255: true}
		for _, n := range nodes {
			address := netip.MustParseAddr(assigned[n.Name].Address)
			at := int(address.As4()[3])
			assert.Assert(t, subnet.Contains(address) && !taken[at], address)
			taken[at] = true
			balanced := at >= firstControlPlaneOffset && at < firstControlPlaneOffset+controlPlaneAddresses
			assert.Equal(t, balanced, n.Has(config.ControlPlane), address)
		}
	})
}

func TestChosenSubnetOverlapsNothing(t *testing.T) {
	ranges := rapid.Map(rapid.StringMatching(`(10\.213|172\.29)\.1?[1-9]\.0/(16|20|24|28)`), netip.MustParsePrefix)
	rapid.Check(t, func(t *rapid.T) {
		pods := rapid.SampledFrom([]string{"10.244.0.0/16", "10.128.0.0/9"}).Draw(t, "pods")
		cfg := parse(t, fmt.Sprintf("name: %q\nprovider: {local: {}}\nnetwork: {pods: %s}", rapid.StringMatching(`[a-z]{1,8}`).Draw(t, "name"), pods))
		used := rapid.SliceOf(ranges).Draw(t, "used")
		subnet, err := chooseSubnet(cfg, used)
		assert.NilError(t, err)
		for _, other := range append(used, cfg.Network.Pods, cfg.Network.Services) {
			assert.Assert(t, !subnet.Overlaps(other), "%s overlaps %s", subnet, other)
		}
	})
}

func TestGivenSubnetInUseIsRefused(t *testing.T) {
	_, err := chooseSubnet(parse(t, "name: demo\nprovider: {local: {subnet: 192.0.2.0/24}}"), []netip.Prefix{netip.MustParsePrefix("192.0.0.0/16")})
	assert.ErrorContains(t, err, "192.0.2.0/24 overlaps 192.0.0.0/16")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
}
