package base

import (
	_ "embed"
	"fmt"
	"net"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

const (
	tunnel = "slipway0"
	// TunnelPort carries pod traffic between nodes, over UDP.
	TunnelPort    = 8472
	vxlanOverhead = 50

	// CNIConfigPath is the file that gives pods the builtin network.
	CNIConfigPath = "/etc/cni/net.d/10-slipway.conflist"

	networkDir = "/etc/slipway/network/"
	// podResolvConf is the host's resolv.conf as it suits pods. resolvers.sh writes it.
	podResolvConf = "/run/slipway/resolv.conf"
)

var (
	//go:embed network.sh
	networkScript string
	//go:embed faults.sh
	faultsScript string
	//go:embed allow-cluster.sh
	allowClusterScript string
	//go:embed proxy-tools.sh
	proxyToolsScript string
	//go:embed proxy-rules.sh
	proxyRulesScript string
	//go:embed host-ports.sh
	hostPortsScript string
	//go:embed resolvers.sh
	resolversScript string
)

// Network is the builtin pod network: a point-to-point link per pod, and VXLAN between nodes.
// Its unit tries until the private link is there, and then puts back whatever goes missing.
// Under another pod network, only kube-proxy's rules are slipway's to look after.
func Network(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	if c.Config.Network.CNI != config.CNIBuiltin {
		return []node.Service{proxyRulesRepair()}, nil
	}
	link, err := privateLink(n)
	if err != nil {
		return nil, err
	}
	mtu := link.MTU - vxlanOverhead
	routes, peers := tunnelEntries(c, n, mtu)
	if !n.Facts.HasDefaultRoute() {
		// Host makes this route at boot, and it goes whenever the link does.
		routes += strings.Join(servicesRoute(c, n, link), " ") + "\n"
	}
	rules := newPacketRules(c, n, link)
	script := func(mode string) []string { return []string{"/bin/sh", networkDir + "network.sh", mode} }
	unit := Unit{
		Name: NetworkUnit, Description: "Pod network", After: []string{HostUnit, "nftables.service"},
		Settings: Daemon("exec", script("watch"), Exec("ExecStartPre=", script("up")...), Exec("ExecReload=", script("up")...)),
	}
	files := []node.File{
		node.Text(CNIConfigPath, cniConfig(n, mtu)),
		node.Text(networkDir+"tunnel", Header+fmt.Sprintln(tunnelMAC(n), TunnelPort, n.PrivateAddress, link.Name)),
		node.Text(networkDir+"routes", Header+routes),
		node.Text(networkDir+"peers", Header+peers),
		node.Text(networkDir+"rules.nft", Header+rules.nft()),
		node.Text(networkDir+"rules.iptables", Header+rules.iptables()),
		node.Text(networkDir+"rules.sh", Header+rulesScript),
		node.Text(networkDir+"allowed", Header+allowed(c, n)),
		node.Text(networkDir+"allow-cluster.sh", Header+allowClusterScript),
		node.Text(networkDir+"resolvers.sh", Header+resolversScript),
		node.Text(networkDir+"proxy-tools.sh", Header+proxyToolsScript),
		node.Text(networkDir+"proxy-rules.sh", Header+proxyRulesScript),
		node.Text(networkDir+"host-ports.sh", Header+hostPortsScript),
		node.Text(networkDir+"faults.sh", Header+faultsScript),
		node.Text(networkDir+"network.sh", Header+networkScript),
		afterNftables(),
		unit.File(),
	}
	return []node.Service{{
		Name: distro.NetworkService, Title: "pod network " + n.PodRange.String(), Unit: NetworkUnit,
		After: []string{HostService}, FaultScript: networkDir + "faults.sh",
		Files: append(files, checksumFix(n, link)...),
	}}, nil
}

// proxyRulesRepair restarts kube-proxy whenever its rules have gone.
func proxyRulesRepair() node.Service {
	const script = networkDir + "proxy-rules.sh"
	watch := []string{"/bin/sh", "-c", "while sleep 10; do sh " + script + " repair; done"}
	unit := Unit{
		Name: "slipway-proxy-rules.service", Description: "Repair of kube-proxy's rules",
		Settings: Daemon("exec", watch, Exec("ExecStartPre=", "/bin/sh", script, "repair")),
	}
	return node.Service{
		Name: "proxy-rules", Title: "repair of kube-proxy's rules", Unit: unit.Name, FaultScript: script,
		Files: []node.File{node.Text(networkDir+"proxy-tools.sh", Header+proxyToolsScript), node.Text(script, Header+proxyRulesScript), unit.File()},
	}
}

// afterNftables has the rules put back at once when nftables.service empties every table, as it does to start, reload or stop.
func afterNftables() node.File {
	reload := []string{"systemctl", "--no-block", "try-reload-or-restart", NetworkUnit}
	lines := []string{"[Service]", Exec("ExecStartPost=-", reload...), Exec("ExecReload=-", reload...), Exec("ExecStopPost=-", reload...)}
	return node.Text(unitDir+"nftables.service.d/slipway.conf", Header+strings.Join(lines, "\n")+"\n")
}

// allowed holds the arguments of allow-cluster.sh: the pod range, and the other nodes' addresses.
func allowed(c *distro.Cluster, n *distro.Node) string {
	var peers []string
	for _, peer := range c.Nodes {
		if peer.Name != n.Name {
			peers = append(peers, peer.PrivateAddress+"\n")
		}
	}
	slices.Sort(peers)
	return c.Config.Network.Pods.String() + "\n" + strings.Join(peers, "")
}

// checksumFix has the kernel compute the tunnel's checksums on VMware, whose driver corrupts those that are left to it.
func checksumFix(n *distro.Node, private hostinfo.Link) []node.File {
	if !slices.Contains(n.Facts.VMwareLinks, private.Name) {
		return nil
	}
	settings := "[Match]\nOriginalName=" + tunnel + "\n\n[Link]\nTransmitChecksumOffload=no\n"
	return []node.File{node.Text("/etc/systemd/network/05-slipway-tunnel.link", Header+settings)}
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
