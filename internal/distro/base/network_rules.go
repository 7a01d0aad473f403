package base

import (
	_ "embed"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/hostinfo"
)

//go:embed rules.sh
var rulesScript string

// packetRules masquerade what pods send out of the cluster, and close the tunnel's port to all but the node's peers.
// VXLAN authenticates nothing, and its socket listens on every address.
type packetRules struct {
	pods netip.Prefix
	// address is the node's private one.
	address string
	// peers are the private addresses of the other nodes that run pods.
	peers []string
	// links are those on which a peer's packets may arrive.
	links []string
}

func newPacketRules(c *distro.Cluster, n *distro.Node, private hostinfo.Link) packetRules {
	rules := packetRules{pods: c.Config.Network.Pods, address: n.PrivateAddress, links: []string{private.Name}}
	for _, peer := range c.PodNodes() {
		if peer.Name != n.Name {
			rules.peers = append(rules.peers, peer.PrivateAddress)
			rules.links = append(rules.links, linksTowards(n.Facts, peer.PrivateAddress)...)
		}
	}
	slices.Sort(rules.peers)
	slices.Sort(rules.links)
	rules.links = slices.Compact(rules.links)
	return rules
}

// linksTowards returns the links that have a route to the address, such as a second card on the private network.
// A default route does not count, since it leads to strangers too.
func linksTowards(facts hostinfo.Facts, address string) []string {
	peer, err := netip.ParseAddr(address)
	if err != nil {
		return nil
	}
	var links []string
	for _, route := range facts.Routes {
		// A route of one bit is half of a VPN's default route.
		isDefault := route.Prefix().Bits() <= 1
		if !isDefault && route.Link != "" && route.Prefix().Contains(peer) {
			links = append(links, route.Link)
		}
	}
	return links
}

// nft uses no set, because an older nft in kube-proxy's image crashes on the sets of a newer one.
// to_peers stops what the node would pass on to a peer's tunnel: a pod's packet would arrive there with this node's address.
func (r packetRules) nft() string {
	var from, to strings.Builder
	for _, link := range r.links {
		fmt.Fprintf(&to, "\t\tiifname %q return\n", link)
	}
	for _, peer := range r.peers {
		for _, link := range r.links {
			fmt.Fprintf(&from, "\t\tip saddr %s ip daddr %s iifname %q return\n", peer, r.address, link)
		}
		fmt.Fprintf(&to, "\t\tip daddr %s counter drop\n", peer)
	}
	return fmt.Sprintf(`table ip slipway
flush table ip slipway
table ip slipway {
	chain from_peers {
%[1]s		counter drop
	}
	chain to_peers {
%[2]s	}
	chain tunnel_input {
		type filter hook input priority -150;
		udp dport %[3]d jump from_peers
	}
	chain tunnel_forward {
		type filter hook forward priority -150;
		udp dport %[3]d jump to_peers
	}
	chain egress {
		type nat hook postrouting priority 110;
		ip saddr %[4]s ip daddr != %[4]s masquerade
	}
}
`, from.String(), to.String(), TunnelPort, r.pods)
}

// iptables has the same chains, to which rules.sh adds the jumps.
func (r packetRules) iptables() string {
	var b strings.Builder
	b.WriteString("*mangle\n:SLIPWAY-FROM-PEERS - [0:0]\n:SLIPWAY-TO-PEERS - [0:0]\n")
	for _, link := range r.links {
		fmt.Fprintf(&b, "-A SLIPWAY-TO-PEERS -i %s -j RETURN\n", link)
	}
	for _, peer := range r.peers {
		for _, link := range r.links {
			fmt.Fprintf(&b, "-A SLIPWAY-FROM-PEERS -s %s -d %s -i %s -j RETURN\n", peer, r.address, link)
		}
		fmt.Fprintf(&b, "-A SLIPWAY-TO-PEERS -d %s -j DROP\n", peer)
	}
	b.WriteString("-A SLIPWAY-FROM-PEERS -j DROP\nCOMMIT\n")
	fmt.Fprintf(&b, "*nat\n:SLIPWAY-EGRESS - [0:0]\n-A SLIPWAY-EGRESS -s %s ! -d %[1]s -j MASQUERADE\nCOMMIT\n", r.pods)
	return b.String()
}
