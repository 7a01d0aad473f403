package cluster

import (
	"fmt"
	"net/netip"
	"strings"

	"slipway/internal/distro"
)

// publicAddressWarnings reports the nodes whose pods talk to other nodes' over a public address.
// A cloud's private network is private whatever its range.
func publicAddressWarnings(c *distro.Cluster) []string {
	nodes := c.PodNodes()
	if c.HasFirewall || len(nodes) < 2 {
		return nil
	}
	var public []string
	for _, n := range nodes {
		if isPublic(n.PrivateAddress) {
			public = append(public, fmt.Sprintf("%s (%s)", n.Name, n.PrivateAddress))
		}
	}
	if len(public) == 0 {
		return nil
	}
	return []string{"the private address is a public one on " + strings.Join(public, ", ") +
		", so pod traffic that is not encrypted can be read and forged on its way; " +
		"put the hosts on a private network or a VPN, and give each its privateAddress there before it joins"}
}

func isPublic(address string) bool {
	// Carriers and mesh VPNs use this range, which the internet does not route.
	shared := netip.MustParsePrefix("100.64.0.0/10")
	ip, err := netip.ParseAddr(address)
	return err == nil && ip.IsGlobalUnicast() && !ip.IsPrivate() && !shared.Contains(ip)
}
