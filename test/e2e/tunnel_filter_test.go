//go:build e2e

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/harness"
)

// tunnelTakesFrame sends one VXLAN frame from a host that is no node, and reports whether the node's tunnel passed it on.
// The frame is an ARP request, which leaves the stranger among the tunnel's neighbours.
func tunnelTakesFrame(t *testing.T, stranger, node *harness.Host) bool {
	t.Helper()
	own := node.Sh(t, `ip neighbour flush to 198.19.0.1; ip -4 -o address show dev slipway0 | awk '{ print $4 }' | cut -d/ -f1`)
	stranger.Sh(t, `ip link add out up type vxlan id 1 remote "$1" dstport 8472 nolearning
ip address add 198.19.0.1/32 dev out
ip route add "$2" dev out
bash -c 'echo frame >/dev/udp/$0/9' "$2"
ip link delete out`, node.Address, own)
	return node.Sh(t, "ip neighbour show to 198.19.0.1 dev slipway0") != ""
}

// TestSafetyTunnelFilter has kubeadm on Debian 12, whose nft stops working once kube-proxy's newer one has run.
func TestSafetyTunnelFilter(t *testing.T) {
	runsIn(t, exhaustive)
	f := harness.NewOpenFleet(t, mixed("first", "second", "stranger")...)
	first, second, stranger := f.Hosts[0], f.Hosts[1], f.Hosts[2]
	for _, node := range []*harness.Host{first, second} {
		// With this on, the kernel would ignore the stranger's request even from inside the tunnel.
		node.Sh(t, "sysctl -qw net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0")
	}
	pools := func(workers ...*harness.Host) string {
		return "[{name: cp, roles: [control-plane, etcd, worker], hosts: " + harness.List(first) + "}, " +
			"{name: work, roles: [worker], hosts: " + harness.List(workers...) + "}]"
	}
	c := f.Cluster(t, f.Provider()+"kubernetes: {distribution: kubeadm, version: "+kubernetes+"}\npools: "+pools(second)+"\n")
	c.Apply(t)
	assert.Assert(t, !tunnelTakesFrame(t, stranger, first))
	assert.Assert(t, !tunnelTakesFrame(t, stranger, second))

	second.Sh(t, "systemctl stop slipway-network && nft flush table ip slipway")
	assert.Assert(t, tunnelTakesFrame(t, stranger, second), "the test cannot see a frame that arrives")
	second.Sh(t, "systemctl restart slipway-network")

	c.Edit(t, harness.File, pools(second), pools(second, stranger))
	c.Apply(t)
	assert.DeepEqual(t, c.Check(t), allChecks)
	outsider := f.Add(t, harness.HostSpec{Name: "outsider"})[0]
	assert.Assert(t, !tunnelTakesFrame(t, outsider, first))

	second.Sh(t, "systemctl start nftables")
	for _, verb := range []string{"restart", "reload"} {
		second.Sh(t, `systemctl "$1" nftables`, verb)
		harness.Eventually(t, "the rules to be back after a "+verb, func() error {
			return second.Exec(t, "nft", "list", "chain", "ip", "slipway", "from_peers").Err()
		})
		assert.Assert(t, !tunnelTakesFrame(t, outsider, second))
	}
}
