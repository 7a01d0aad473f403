package base

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/pki"
)

// EtcdMetricsURL is where a member serves its health, without TLS.
const EtcdMetricsURL = "http://127.0.0.1:2381"

// HTTPS makes a URL from an address of either family.
func HTTPS(address string, port int) string {
	return "https://" + net.JoinHostPort(address, strconv.Itoa(port))
}

// LocalAPI is the host:port of a control plane's own API server.
func LocalAPI(c *distro.Cluster) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(c.Config.Kubernetes.API.Port))
}

// InitialClusterFlags returns the flags that etcd reads only while it has no data.
func InitialClusterFlags(c *distro.Cluster, n *distro.Node) config.Args {
	var members []string
	for _, name := range slices.Sorted(maps.Keys(n.Etcd.Members)) {
		members = append(members, name+"="+distro.EtcdPeerURL(n.Etcd.Members[name]))
	}
	state := "new"
	if n.Etcd.Joins {
		state = "existing"
	}
	return config.Args{"initial-cluster": strings.Join(members, ","), "initial-cluster-state": state, "initial-cluster-token": c.UID}
}

// EtcdServers returns the member beside the API server if there is one, so that losing a node costs
// the others nothing, and else every member.
func EtcdServers(c *distro.Cluster, n *distro.Node) []string {
	if n.Has(config.Etcd) {
		return []string{HTTPS("127.0.0.1", distro.EtcdClientPort)}
	}
	return EtcdMembers(c)
}

// EtcdMembers returns every member's client URL.
func EtcdMembers(c *distro.Cluster) []string {
	var urls []string
	for _, member := range c.With(config.Etcd) {
		urls = append(urls, HTTPS(member.PrivateAddress, distro.EtcdClientPort))
	}
	slices.Sort(urls)
	return urls
}

// APIServerHardening returns the API server flags that slipway sets under any distribution.
func APIServerHardening() config.Args {
	flags := GracefulStop()
	maps.Copy(flags, config.Args{
		"encryption-provider-config":      EncryptionPath,
		"kubelet-certificate-authority":   CAPath(pki.ClusterCA),
		"kubelet-preferred-address-types": "InternalIP",
		"profiling":                       "false",
	})
	return flags
}

// GracefulStop has an API server keep serving until load balancers have noticed, and then hand watches over promptly.
func GracefulStop() config.Args {
	return config.Args{
		"shutdown-delay-duration":                 "3s",
		"shutdown-send-retry-after":               "true",
		"shutdown-watch-termination-grace-period": "2s",
	}
}

// ProxyFlags returns the kube-proxy flags that suit all of the nodes: nftables wherever every kernel can do that.
func ProxyFlags(c *distro.Cluster, nodes ...*distro.Node) config.Args {
	flags := config.Args{"cluster-cidr": c.Config.Network.Pods.String(), "proxy-mode": "nftables"}
	if c.HasFirewall {
		// In nftables mode, NodePorts would otherwise be served only on the private address.
		flags["nodeport-addresses"] = "0.0.0.0/0"
	}
	for _, n := range nodes {
		if !n.Facts.KernelAtLeast(5, 13) || n.Facts.PartialNftables {
			flags["proxy-mode"] = "iptables"
		}
		if !n.Facts.KernelAtLeast(6, 1) {
			// Such a kernel resets long connections to Services, which only iptables mode works around by itself.
			flags["conntrack-tcp-be-liberal"] = "true"
		}
		maps.Copy(flags, ProxyInContainer(n))
	}
	return WithGates(flags, c.Config.Kubernetes.FeatureGates)
}

// ProxyInContainer leaves connection tracking to whoever owns the kernel. It is empty for a machine that does.
func ProxyInContainer(n *distro.Node) config.Args {
	if !n.Facts.Container {
		return config.Args{}
	}
	return config.Args{"conntrack-max-per-core": "0", "conntrack-tcp-timeout-established": "0s", "conntrack-tcp-timeout-close-wait": "0s"}
}

// APIServerExtraArgs returns the user's flags. Their admission plugins add to NodeRestriction,
// so that asking for one more does not quietly drop it.
func APIServerExtraArgs(c *distro.Cluster) config.Args {
	const enable, ours = "enable-admission-plugins", "NodeRestriction"
	extra := maps.Clone(c.Config.Kubernetes.ExtraArgs.APIServer)
	if plugins := extra[enable]; plugins != "" && !strings.Contains(plugins+extra["disable-admission-plugins"], ours) {
		extra[enable] = ours + "," + plugins
	}
	return extra
}
