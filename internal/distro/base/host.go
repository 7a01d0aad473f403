package base

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

// The shared services and their units.
const (
	HostService = "host"
	HostUnit    = "slipway-host.service"
	RuntimeUnit = "containerd.service"
	NetworkUnit = "slipway-network.service"
)

// Host prepares the kernel for pods, now and at every boot.
func Host(c *distro.Cluster, n *distro.Node) (node.Service, error) {
	const sysctls = "/etc/sysctl.d/90-slipway.conf"
	settings := "net.ipv4.ip_forward = 1\n"
	var lines []string
	if !n.Facts.Container {
		lines = append(lines, Exec("ExecStart=", "modprobe", "overlay"))
		// A worker that joins by itself may get this module's package only when it is adopted.
		lines = append(lines, Exec("ExecStart=-", "modprobe", "br_netfilter"))
		settings += "net.bridge.bridge-nf-call-iptables = 1\nfs.inotify.max_user_instances = 8192\nfs.inotify.max_user_watches = 524288\n"
	}
	lines = append(lines, Exec("ExecStart=", "sysctl", "-q", "-e", "-p", sysctls))
	if !n.Facts.HasDefaultRoute() {
		link, err := privateLink(n)
		if err != nil {
			return node.Service{}, err
		}
		lines = append(lines, Exec("ExecStart=", append([]string{"ip"}, servicesRoute(c, n, link)...)...))
	}
	if n.Facts.SELinux && !n.Facts.Container && !c.HasSELinuxPolicy {
		lines = append(lines, Exec("ExecStart=", "setenforce", "0"))
	}
	files, reloads := unmanagedLinks(n)
	if !n.Facts.Container {
		// udev would give a pod's new link another hardware address, perhaps after the pod has learnt the first.
		files = append(files, node.Text("/etc/systemd/network/05-slipway.link", Header+"[Match]\nOriginalName=veth*\n\n[Link]\nMACAddressPolicy=none\n"))
	}
	return node.Service{
		Name: HostService, Title: "kernel settings", Unit: HostUnit,
		Files: append(files,
			node.Text(sysctls, Header+settings),
			Unit{Name: HostUnit, Description: "Kernel settings for Kubernetes", Settings: Once(append(lines, reloads...)...)}.File(),
		),
	}, nil
}

// servicesRoute is the arguments of ip for a host with no default route.
// A packet needs some route before kube-proxy's rules can redirect it.
func servicesRoute(c *distro.Cluster, n *distro.Node, private hostinfo.Link) []string {
	return []string{"route", "replace", c.Config.Network.Services.String(), "dev", private.Name, "src", n.PrivateAddress}
}

// unmanagedLinks keeps the host's network manager away from the links and routes of the pod network.
// A reload may fail, since a manager that is not running reads the files when it starts.
func unmanagedLinks(n *distro.Node) (files []node.File, reloads []string) {
	own, _ := n.Facts.LinkWith(n.PrivateAddress)
	links := slices.DeleteFunc([]string{tunnel, "veth*", "cni0", "flannel*", "cali*", "tunl*", "vxlan.calico", "cilium_*", "lxc????????????"}, func(pattern string) bool {
		matches, _ := path.Match(pattern, own.Name)
		return matches
	})
	if n.Facts.NetworkManager {
		files = append(files, node.Text("/etc/NetworkManager/conf.d/90-slipway.conf",
			Header+"[device-slipway]\nmatch-device=interface-name:"+strings.Join(links, ";interface-name:")+"\nmanaged=0\n"))
		reloads = append(reloads, Exec("ExecStart=-", "nmcli", "general", "reload", "conf"))
	}
	if n.Facts.Networkd {
		files = append(files,
			node.Text("/etc/systemd/network/05-slipway.network", Header+"[Match]\nName="+strings.Join(links, " ")+"\n\n[Link]\nUnmanaged=yes\n"),
			// Otherwise a restart of systemd-networkd, as in a package upgrade, deletes the routes.
			node.Text("/etc/systemd/networkd.conf.d/90-slipway.conf", Header+"[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n"))
		reloads = append(reloads, Exec("ExecStart=-", "networkctl", "reload"))
	}
	return files, reloads
}

func privateLink(n *distro.Node) (hostinfo.Link, error) {
	link, ok := n.Facts.LinkWith(n.PrivateAddress)
	if !ok {
		return link, fmt.Errorf("no interface of %s has its address %s", n.Name, n.PrivateAddress)
	}
	return link, nil
}
