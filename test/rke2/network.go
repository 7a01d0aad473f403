//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// network stands in for every bundled CNI, under that CNI's own link name and port.
type network struct {
	*node
	applied string
	peers   []netip.Prefix
}

func tunnelMAC(pods netip.Prefix) string {
	return net.HardwareAddr(append([]byte{0x02, 0x52}, pods.Addr().AsSlice()...)).String()
}

func linkWith(ip string) (net.Interface, error) {
	links, _ := net.Interfaces()
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if prefix, ok := address.(*net.IPNet); ok && prefix.IP.String() == ip {
				return link, nil
			}
		}
	}
	return net.Interface{}, fmt.Errorf("no interface has node-ip %s", ip)
}

func (w *network) sync(ctx context.Context, nodes []corev1.Node) error {
	cni := w.settings["cni"]
	if cni == "none" {
		return nil
	}
	kind := map[string][2]string{
		"canal": {"flannel.1", "8472"}, "cilium": {"cilium_vxlan", "8472"}, "calico": {"vxlan.calico", "4789"}, "flannel": {"flannel.1", "4789"},
	}[cni]
	tunnel, port := kind[0], kind[1]
	var own netip.Prefix
	var peers []netip.Prefix
	var routes, forwarding string
	for _, n := range nodes {
		switch pods, err := netip.ParsePrefix(n.Spec.PodCIDR); {
		case err != nil || internalIP(n) == "":
		case n.Name == w.name:
			own = pods
		default:
			peers = append(peers, pods)
			routes += fmt.Sprintf("neighbor replace %s lladdr %s dev %s nud permanent\nroute replace %s via %[1]s dev %[3]s onlink\n", pods.Addr(), tunnelMAC(pods), tunnel, pods)
			forwarding += fmt.Sprintf("fdb replace %s dev %s dst %s self permanent\n", tunnelMAC(pods), tunnel, internalIP(n))
		}
	}
	wanted := own.String() + routes + forwarding
	if !own.IsValid() || wanted == w.applied {
		return nil
	}
	link, err := linkWith(w.ip)
	if err != nil {
		return err
	}
	mtu, setup := link.MTU-50, ""
	if have, err := net.InterfaceByName(tunnel); err != nil || have.HardwareAddr.String() != tunnelMAC(own) {
		if err == nil {
			if err := command(ctx, "", "ip", "link", "delete", tunnel); err != nil {
				return err
			}
		}
		setup = fmt.Sprintf("link add %s address %s type vxlan id 1 local %s dev %s dstport %s nolearning\n", tunnel, tunnelMAC(own), w.ip, link.Name, port)
	}
	setup += fmt.Sprintf("link set %s mtu %d up\naddress replace %s/32 dev %[1]s\n", tunnel, mtu, own.Addr())
	for _, pods := range w.peers {
		if !slices.Contains(peers, pods) {
			// It may have gone with the link.
			_ = command(ctx, "", "ip", "route", "delete", pods.String(), "dev", tunnel)
		}
	}
	masquerade := fmt.Sprintf(`table ip rke2
flush table ip rke2
table ip rke2 {
	chain egress {
		type nat hook postrouting priority 110;
		ip saddr %[1]s ip daddr != %[1]s masquerade
	}
}
`, w.settings["cluster-cidr"])
	for _, step := range [][]string{{setup + routes, "ip", "-batch", "-"}, {forwarding, "bridge", "-batch", "-"}, {masquerade, "nft", "-f", "-"}} {
		if err := command(ctx, step[0], step[1:]...); err != nil {
			return err
		}
	}
	err = write("/etc/cni/net.d/10-"+cni+".conflist", fmt.Appendf(nil, `{"cniVersion": "1.0.0", "name": %q, "plugins": [
  {"type": "ptp", "mtu": %d, "ipam": {
    "type": "host-local", "dataDir": "/run/k3s/addresses", "ranges": [[{"subnet": %q}]], "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}
]}
`, cni, mtu, own))
	if err == nil {
		w.applied, w.peers = wanted, peers
	}
	return err
}
