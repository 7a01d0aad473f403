package hetzner_test

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/infra/cloud/cloudtest"
)

func (p project) useExistingNetwork(keys ...string) {
	p.fake.AddWideNetwork("shared", netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("10.8.0.0/16"))
	p.Keys = append(append(p.Keys, "existingNetwork: shared"), keys...)
}

func TestAnExistingNetworkMustSuit(t *testing.T) {
	run(t, 0, func(p project) {
		p.useExistingNetwork()
		p.AssertRefused("no cloud subnet that holds 10.0.0.0/16", "within 10.8.0.0/16")
		p.Keys = []string{"location: ash", "existingNetwork: shared", "network: 10.8.0.0/16"}
		p.AssertRefused("eu-central", "us-east")
	})
}

func TestClustersShareANetworkAndCannotLeaveIt(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.useExistingNetwork("network: 10.8.1.0/24")
		found := p.Platform.Inventory()
		p.Pools = cloudtest.FullPools()
		p.Apply()
		assert.Check(p.T, cmp.Contains(string(p.Guest("inner-1").UserData), "10.0.0.1"), "the gateway is the whole network's")

		next := p.Another("next")
		assert.Check(p.T, cmp.Contains(next.Apply().Text(), "already sends traffic for the internet to "+p.Guest("bastion").Private.String()))
		next.Destroy()
		assert.Equal(p.T, p.Guest("inner-1").Exit, p.Guest("bastion").Private)

		keys := p.Keys
		p.Keys = []string{keys[0], keys[2]}
		p.AssertRefused("existingNetwork")
		p.Keys = keys
		p.Destroy()
		p.AssertInventory(found)
	})
}

func TestTheUsersOwnRouteStays(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.useExistingNetwork("network: 10.8.0.0/16")
		network := got(p.api.Network.GetByName(p.T.Context(), "shared"))(p)
		route := hcloud.NetworkRoute{Destination: &net.IPNet{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, Gateway: net.ParseIP("10.8.0.2")}
		p.await(got(p.api.Network.AddRoute(p.T.Context(), network, hcloud.NetworkAddRouteOpts{Route: route}))(p))
		found := p.Platform.Inventory()
		p.Pools = cloudtest.FullPools()
		p.Apply()
		assert.Equal(p.T, p.Guest("inner-1").Exit.String(), "10.8.0.2")
		p.Destroy()
		p.AssertInventory(found)
	})
}

func TestTheRouteFollowsANewBastion(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.useExistingNetwork("network: 10.8.0.0/16")
		found, pools := p.Platform.Inventory(), cloudtest.FullPools()
		p.Pools = pools
		p.Apply()
		first := p.Guest("bastion").Private
		p.Pools = pools[:2]
		p.Apply()
		pools[1].Count, p.Pools = 4, pools
		p.Apply()
		assert.Check(p.T, p.Guest("bastion").Private != first)
		assert.Equal(p.T, p.Guest("inner-1").Exit, p.Guest("bastion").Private)
		p.Destroy()
		p.AssertInventory(found)
	})
}

func TestAStrangersServerIsNotCutOff(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.Apply()
		p.Fake.AddServer("database")
		network := got(p.api.Network.GetByName(p.T.Context(), "prod"))(p)
		p.await(got(p.api.Server.AttachToNetwork(p.T.Context(), p.server("database"), hcloud.ServerAttachToNetworkOpts{Network: network}))(p))
		_, err := p.TryDestroy()
		assert.ErrorContains(p.T, err, "network prod is still used by server database")
		p.AssertInventory([]string{"network prod", "server database"})
	})
}

func TestNarrowingTheAPIWarnsOfTheLoadBalancer(t *testing.T) {
	run(t, 0, func(p project) {
		warned := func() bool { return strings.Contains(p.Plan().Text(), "allow.api cannot be enforced") }
		p.Pools[0].Count = 3
		assert.Check(p.T, !warned())
		p.Keys = append(p.Keys, "allow: {api: [198.51.100.0/24]}")
		assert.Check(p.T, warned())
		p.Pools[0].Count = 1
		assert.Check(p.T, !warned())
	})
}

func TestPublicAddressesAreAsTheFileSays(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.Apply()
		want := p.server("prod-cp-1").PublicNet.IPv6.IP.String() + "1"
		assert.Equal(p.T, p.Store.Read().Machines["cp-1"].Server.IPv6.String(), want)
		p.Keys, p.Pools[1].Count = append(p.Keys, "publicNet: {ipv6: false}"), 2
		p.Apply()
		assert.Check(p.T, p.server("prod-work-2").PublicNet.IPv6.IsUnspecified())
	})
}
