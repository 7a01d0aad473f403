package base

import (
	"fmt"
	"net"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
)

const (
	tunnel = "slipway0"
	// TunnelPort carries pod traffic between nodes, over UDP.
	TunnelPort    = 8472
	vxlanOverhead = 50

	routesPath      = "/etc/slipway/network/routes"
	peersPath       = "/etc/slipway/network/peers"
	nftPath         = "/etc/slipway/network/rules.nft"
	iptablesPath    = "/etc/slipway/network/rules.iptables"
	rulesScriptPath = "/etc/slipway/network/rules.sh"
)

// Network is the builtin pod network: a point-to-point link per pod, and VXLAN between nodes.
// Running its unit again replaces each entry in place, so it drops no packet.
func Network(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	if c.Config.Network.CNI != config.CNIBuiltin {
		return nil, nil
	}
	link, err := privateLink(n)
	if err != nil {
		return nil, err
	}
	mtu := link.MTU - vxlanOverhead
	routes, peers := tunnelEntries(c, n, mtu)
	rules := newPacketRules(c, n, link)
	loadRules := []string{"/bin/sh", "-eu", rulesScriptPath, nftPath, iptablesPath, fmt.Sprint(TunnelPort)}
	return []node.Service{{
		Name: distro.NetworkService, Title: "pod network " + n.PodRange.String(), Unit: NetworkUnit,
		After: []string{HostService},
		Files: []node.File{
			node.Text("/etc/cni/net.d/10-slipway.conflist", cniConfig(n, mtu)),
			node.Text(routesPath, Header+routes),
			node.Text(peersPath, Header+peers),
			node.Text(nftPath, Header+rules.nft()),
			node.Text(iptablesPath, Header+rules.iptables()),
			node.Text(rulesScriptPath, Header+rulesScript),
			// nftables.service empties every table when it is restarted or reloaded.
			Unit{Name: NetworkUnit, Description: "Pod network", After: []string{HostUnit}, Follows: "nftables.service", Settings: Once(
				// The rules come first, so that the tunnel does not open without them.
				Exec("ExecStart=", loadRules...),
				// This fails, harmlessly, when the link is already there.
				Exec("ExecStart=-", "ip", "link", "add", tunnel, "address", tunnelMAC(n), "type", "vxlan",
					"id", "1", "local", n.PrivateAddress, "dev", link.Name, "dstport", fmt.Sprint(TunnelPort), "nolearning"),
				Exec("ExecStart=", "ip", "-batch", routesPath),
				Exec("ExecStart=", "bridge", "-batch", peersPath),
				Exec("ExecReload=", loadRules...),
			)}.File(),
		},
	}}, nil
}

// tunnelMAC follows from the node's range, so peers know it without asking.
func tunnelMAC(n *distro.Node) string {
	return net.HardwareAddr(append([]byte{0x02, 0x53}, n.PodRange.Addr().AsSlice()...)).String()
}

func tunnelEntries(c *distro.Cluster, n *distro.Node, mtu int) (routes, peers string) {
	var ip, bridge strings.Builder
	fmt.Fprintf(&ip, "link set %s mtu %d up\naddress replace %s/32 dev %[1]s\n", tunnel, mtu, n.PodRange.Addr())
	// An address in the node's own range that no pod holds must not leave by the default route.
	fmt.Fprintf(&ip, "route replace unreachable %s\n", n.PodRange)
	for _, peer := range c.PodNodes() {
		if peer.Name == n.Name {
			continue
		}
		gateway := peer.PodRange.Addr()
		fmt.Fprintf(&ip, "neighbor replace %s lladdr %s dev %s nud permanent\n", gateway, tunnelMAC(peer), tunnel)
		fmt.Fprintf(&ip, "route replace %s via %s dev %s onlink\n", peer.PodRange, gateway, tunnel)
		fmt.Fprintf(&bridge, "fdb replace %s dev %s dst %s self permanent\n", tunnelMAC(peer), tunnel, peer.PrivateAddress)
	}
	return ip.String(), bridge.String()
}

func cniConfig(n *distro.Node, mtu int) string {
	return fmt.Sprintf(`{
  "cniVersion": "1.0.0",
  "name": "slipway",
  "plugins": [
    {
      "type": "ptp",
      "mtu": %d,
      "ipam": {
        "type": "host-local",
        "dataDir": "/run/cni/addresses",
        "ranges": [[{"subnet": %q}]],
        "routes": [{"dst": "0.0.0.0/0"}]
      }
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`, mtu, n.PodRange)
}
