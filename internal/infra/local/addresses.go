package local

import (
	"context"
	"hash/fnv"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
)

const loopback = "127.0.0.1"

// Offsets in the cluster's subnet. Control planes have a block of their own, which the load balancer
// watches whole, so that it never needs a new configuration.
const (
	gatewayOffset           = 1
	balancerOffset          = 2
	firstControlPlaneOffset = 11
	controlPlaneAddresses   = 9
	firstOtherOffset        = 21
)

func addressAt(subnet netip.Prefix, n int) string {
	address := subnet.Addr().As4()
	address[3] = byte(n)
	return netip.AddrFrom4(address).String()
}

// assignAddresses keeps every recorded address and gives each new node the first free one of its block.
func assignAddresses(nodes []config.Node, subnet netip.Prefix, recorded map[string]infra.Identity) map[string]infra.Identity {
	assigned := map[string]infra.Identity{}
	maps.Copy(assigned, recorded)
	taken := map[string]bool{}
	for _, identity := range recorded {
		taken[identity.Address] = true
	}
	for _, n := range nodes {
		if _, ok := assigned[n.Name]; ok {
			continue
		}
		next := firstOtherOffset
		if n.Has(config.ControlPlane) {
			next = firstControlPlaneOffset
		}
		for taken[addressAt(subnet, next)] {
			next++
		}
		address := addressAt(subnet, next)
		taken[address] = true
		assigned[n.Name] = infra.Identity{Address: address, PrivateAddress: address}
	}
	return assigned
}

// searchStart gives each cluster a different start for its searches, so that two made at once rarely collide,
// and the same cluster gets the same answer in plan and in apply.
func searchStart(cluster string) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(cluster))
	return int(hash.Sum32() >> 1)
}

// chooseSubnet returns the file's subnet, or else a /24 that nothing uses.
func chooseSubnet(cfg *config.Cluster, used []netip.Prefix) (netip.Prefix, error) {
	if wanted := cfg.Provider.Local.Subnet; wanted.IsValid() {
		if i := slices.IndexFunc(used, wanted.Overlaps); i >= 0 {
			return wanted, fail.Refused.Errorf("provider.local.subnet %s overlaps %s, which this computer already uses",
				wanted, used[i]).
				Then("choose another subnet, or leave it out")
		}
		return wanted, nil
	}
	used = append(slices.Clone(used), cfg.Network.Pods, cfg.Network.Services)
	for _, pool := range [][2]byte{{10, 213}, {172, 29}, {192, 168}} {
		for i := range 256 {
			subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{pool[0], pool[1], byte(searchStart(cfg.Name) + i), 0}), 24)
			if !slices.ContainsFunc(used, subnet.Overlaps) {
				return subnet, nil
			}
		}
	}
	return netip.Prefix{}, fail.Refused.Errorf("found no free subnet for the machines").Then("set provider.local.subnet")
}

// choosePort returns a free loopback address for the API, below the range that the kernel hands out.
func choosePort(ctx context.Context, cluster string) (string, error) {
	const first, count = 20000, 10000
	var err error
	for i := range 100 {
		address := net.JoinHostPort(loopback, strconv.Itoa(first+(searchStart(cluster)+i)%count))
		var listener net.Listener
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err == nil {
			return address, listener.Close()
		}
	}
	return "", err
}

// attachedRanges lists the networks that this computer has an address in.
func attachedRanges() ([]netip.Prefix, error) {
	addresses, err := net.InterfaceAddrs()
	var ranges []netip.Prefix
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges, err
}
