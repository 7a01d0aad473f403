package preflight

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/hostinfo"
	"slipway/internal/plan"
)

const (
	kubeletPort                       = 10250
	proxyMetricsPort, proxyHealthPort = 10249, 10256
)

// wantedPorts returns those on which the node will listen.
func (e *examiner) wantedPorts() []hostinfo.Port {
	var numbers []int
	listensAt := func(address string) {
		if u, err := url.Parse(address); err == nil && u.Hostname() == "127.0.0.1" {
			number, _ := strconv.Atoi(u.Port())
			numbers = append(numbers, number)
		}
	}
	for _, s := range e.Services {
		for _, probe := range s.Probes() {
			listensAt(probe)
		}
	}
	// The host's own etcd gives its ports up.
	if e.Has(config.Etcd) && !e.active(base.EtcdUnit) {
		numbers = append(numbers, distro.EtcdClientPort, distro.EtcdPeerPort)
	}
	var ports []hostinfo.Port
	if e.RunsPods() {
		numbers = append(numbers, kubeletPort, proxyMetricsPort, proxyHealthPort)
		listensAt("https://" + e.cluster.Endpoint)
		if e.cluster.Config.Network.CNI == config.CNIBuiltin {
			ports = append(ports, hostinfo.Port{Protocol: "udp", Number: base.TunnelPort})
		}
	}
	for _, number := range numbers {
		ports = append(ports, hostinfo.Port{Protocol: "tcp", Number: number})
	}
	return ports
}

func (e *examiner) ports() {
	for _, port := range e.wantedPorts() {
		if !slices.Contains(e.Vitals.Listening, port) {
			continue
		}
		remedy := "stop what listens there (ss -lntup names it)"
		if port.Number == e.cluster.Config.Kubernetes.API.Port && !e.cluster.FixedAPIPort && e.isNewCluster() {
			remedy += ", or change kubernetes.api.port"
		}
		if port.Number == base.TunnelPort && len(e.earlierLinks()) > 0 {
			// No process holds a tunnel's socket.
			remedy = "reboot the host, which removes the tunnel of an earlier pod network"
		}
		e.refuse(fmt.Sprintf("port %s is in use", port), remedy)
	}
}

// isNewCluster reports whether the network and the API's port can still change. They are fixed when the keys are made.
func (e *examiner) isNewCluster() bool {
	secrets := e.cluster.Secrets
	return secrets == nil || secrets.Cluster.Cert == plan.Unknown
}

func (e *examiner) ranges() {
	network := e.cluster.Config.Network
	e.rangeIsFree("network.pods", network.Pods)
	e.rangeIsFree("network.services", network.Services)
}

// rangeIsFree reports the first thing that the range would cut the host off from.
func (e *examiner) rangeIsFree(key string, taken netip.Prefix) {
	remedy := "set " + key + " to a range that the site does not use"
	if !e.isNewCluster() {
		remedy = "move that out of the range, or leave this host out; " + key + " can change only once the cluster is destroyed"
	}
	for _, route := range e.Facts.Routes {
		// A route of one bit is half of a VPN's default route.
		if to := route.Prefix(); to.Bits() > 1 && to.Overlaps(taken) && (route.Via == "" || to.Bits() >= taken.Bits()) {
			e.refuse(fmt.Sprintf("%s (%s) overlaps the route to %s", key, taken, to), remedy)
			return
		}
	}
	type use struct{ what, address string }
	uses := []use{{"the host's address", e.PrivateAddress}, {"the host's address", e.Address}}
	for _, link := range e.Facts.Links {
		for _, address := range link.Addresses {
			uses = append(uses, use{"the host's address", address.IP})
		}
	}
	for _, route := range e.Facts.Routes {
		uses = append(uses, use{"the gateway", route.Via})
	}
	for _, resolver := range e.Vitals.Resolvers {
		uses = append(uses, use{"the DNS server", resolver})
	}
	for _, u := range uses {
		if address, err := netip.ParseAddr(u.address); err == nil && taken.Contains(address) {
			e.refuse(fmt.Sprintf("%s (%s) covers %s %s", key, taken, u.what, address), remedy)
			return
		}
	}
	for _, route := range e.Facts.Routes {
		if to := route.Prefix(); to.Bits() > 1 && to.Overlaps(taken) {
			e.advise(fmt.Sprintf("%s (%s) hides part of the route to %s", key, taken, to), "if anything lives there, "+remedy)
		}
	}
}

func (e *examiner) resolver() {
	reachable := slices.ContainsFunc(e.Vitals.Resolvers, func(resolver string) bool {
		address, err := netip.ParseAddr(resolver)
		return err != nil || !address.IsLoopback()
	})
	if len(e.Vitals.Resolvers) > 0 && !reachable && !e.Facts.Resolved && base.Choices(e.cluster.Config).ResolvConf == nil {
		e.advise("/etc/resolv.conf names only loopback, which pods cannot reach",
			"set kubernetes.kubelet.resolvConf to a file that names the real DNS servers")
	}
}
