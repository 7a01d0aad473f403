package base

import (
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

// ExtraModules names the RHEL family's package with more of the running kernel's modules.
func ExtraModules(facts hostinfo.Facts) string {
	return strings.TrimSuffix("kernel-modules-extra-"+facts.KernelRelease, "-")
}

// Packages returns those that the node needs and lacks.
func Packages(c *distro.Cluster, n *distro.Node) node.Packages {
	var packages node.Packages
	// A dedicated etcd host needs only nft, and only to redirect its peers' old addresses.
	redirectsPeers := slices.ContainsFunc(c.Nodes, func(peer *distro.Node) bool { return peer.FormerPeerAddress != "" })
	if !n.RunsPods() && !redirectsPeers {
		return packages
	}
	// A package that a working node cannot get would stand in the way of every later change.
	mayLackSources := c.Offline && n.Facts.HasKubelet
	for _, p := range []struct {
		command, debian, rhel string
		needed                bool
	}{
		{"ip", "iproute2", "iproute", true},
		{"nft", "nftables", "nftables", true},
		{"iptables", "iptables", "iptables", true},
		{"sysctl", "procps", "procps-ng", true},
		{"modprobe", "kmod", "kmod", !n.Facts.Container},
		// kube-proxy has used netlink since 1.32.
		{"conntrack", "conntrack", "conntrack-tools", semver.Compare("v"+c.Versions.Kubernetes, "v1.32.0") < 0},
		// Without its parser, containerd leaves pods unconfined and says nothing.
		{"apparmor_parser", "apparmor", "", n.Facts.OS.Family == hostinfo.Debian && !mayLackSources},
		// Enterprise Linux 10 keeps this module, and iptables', out of its cloud images. The bare name would bring a newer kernel's.
		{"br_netfilter", "", ExtraModules(n.Facts), n.Facts.OS.Family == hostinfo.RHEL},
		{"update-ca-certificates", "ca-certificates", "", !c.Offline && n.Facts.OS.Family == hostinfo.Debian},
	} {
		switch {
		case !p.needed || !slices.Contains(n.Facts.Lacks, p.command):
		case !n.RunsPods() && p.command != "nft":
		case n.Facts.OS.Family == hostinfo.RHEL:
			packages.Names = append(packages.Names, p.rhel)
		default:
			packages.Names = append(packages.Names, p.debian)
		}
	}
	if proxy := c.Config.Proxy; proxy != nil {
		packages.Proxy, packages.NoProxy = proxy.At(proxy.URL, c.Value), proxy.NoProxy
	}
	return packages
}
