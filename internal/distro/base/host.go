package base

import (
	"fmt"

	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/node"
)

// The shared services and their units.
const (
	HostService    = "host"
	HostUnit       = "slipway-host.service"
	RuntimeService = "containerd"
	RuntimeUnit    = "containerd.service"
	ImagesService  = "images"
	NetworkService = "network"
	NetworkUnit    = "slipway-network.service"
)

// Host prepares the kernel for pods, now and at every boot.
func Host(c *distro.Cluster, n *distro.Node) (node.Service, error) {
	const sysctls = "/etc/sysctl.d/90-slipway.conf"
	settings := "net.ipv4.ip_forward = 1\n"
	var lines []string
	if !n.Facts.Container {
		lines = append(lines, Exec("ExecStart=", "modprobe", "-a", "overlay", "br_netfilter"))
		settings += "net.bridge.bridge-nf-call-iptables = 1\nfs.inotify.max_user_instances = 8192\nfs.inotify.max_user_watches = 524288\n"
	}
	lines = append(lines, Exec("ExecStart=", "sysctl", "-q", "-p", sysctls))
	if !n.Facts.HasDefaultRoute() {
		// A packet needs some route before kube-proxy's rules can redirect it.
		link, err := privateLink(n)
		if err != nil {
			return node.Service{}, err
		}
		lines = append(lines, Exec("ExecStart=", "ip", "route", "replace", c.Config.Network.Services.String(), "dev", link.Name, "src", n.PrivateAddress))
	}
	return node.Service{
		Name: HostService, Title: "kernel settings", Unit: HostUnit,
		Files: []node.File{
			node.Text(sysctls, Header+settings),
			Unit{Name: HostUnit, Description: "Kernel settings for Kubernetes", Settings: Once(lines...)}.File(),
		},
	}, nil
}

func privateLink(n *distro.Node) (host.Link, error) {
	link, ok := n.Facts.LinkWith(n.PrivateAddress)
	if !ok {
		return link, fmt.Errorf("no interface of %s has its address %s", n.Name, n.PrivateAddress)
	}
	return link, nil
}
