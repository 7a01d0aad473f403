package config

import "net/netip"

// Network holds the cluster's address ranges and chooses the pod network.
type Network struct {
	Pods       netip.Prefix `json:"pods,omitzero" jsonschema:"default=10.244.0.0/16" jsonschema_description:"The IPv4 range of pods, /8 or smaller. Each node takes a /24 of it."`
	Services   netip.Prefix `json:"services,omitzero" jsonschema:"default=10.96.0.0/16" jsonschema_description:"The IPv4 range of Services, from /12 to /28. Its first address is the kubernetes Service."`
	DNSAddress netip.Addr   `json:"dnsAddress,omitzero" jsonschema_description:"The address of cluster DNS: inside services, and not its first, network or broadcast address. The tenth of services when left out."`
	Domain     string       `json:"domain,omitempty" jsonschema:"default=cluster.local" jsonschema_description:"The DNS domain of Services."`
	CNI        string       `json:"cni,omitempty" jsonschema:"enum=builtin,enum=flannel,enum=cilium,enum=calico,enum=canal,enum=none,default=builtin" jsonschema_description:"The pod network. builtin enforces no NetworkPolicy; canal is RKE2's, and its default; with none you install your own."`
}

// The pod networks.
const (
	CNIBuiltin = "builtin"
	CNINone    = "none"
)

// FromPreset reports whether the pod network is the preset of that name.
func (n Network) FromPreset() bool {
	return n.CNI == "flannel" || n.CNI == "cilium" || n.CNI == "calico"
}

const nodeRangeBits = 24

// APIServiceAddress is the address of the kubernetes Service: the first of the range.
func (n Network) APIServiceAddress() netip.Addr { return n.Services.Addr().Next() }

func (n *Network) check(r *report) {
	// The controller manager will not divide a range into more than 2^16 parts.
	if checkRange(r, "network.pods", n.Pods) && n.Pods.Bits() < nodeRangeBits-16 {
		r.reject("network.pods", "%s is too large; use a /8 or smaller", n.Pods)
	}
	if checkRange(r, "network.services", n.Services) && (n.Services.Bits() < 12 || n.Services.Bits() > 28) {
		r.reject("network.services", "%s must be between /12 and /28", n.Services)
	}
	if r.given("network.services") {
		checkApart(r, "network.services", n.Services, "network.pods", n.Pods)
	} else {
		checkApart(r, "network.pods", n.Pods, "network.services", n.Services)
	}
	n.checkDNSAddress(r)

	if domain, ok := canonicalDomain(n.Domain); ok {
		n.Domain = domain
	} else {
		r.reject("network.domain", "%s is not a DNS name, such as cluster.local", quote(n.Domain))
	}
}

func (n *Network) checkDNSAddress(r *report) {
	const path = "network.dnsAddress"
	switch addr := n.DNSAddress; {
	case !r.given(path):
	case !addr.Is4():
		r.reject(path, "%s is IPv6, and slipway supports only IPv4 here", safe(addr.String()))
	case !r.valid("network.services"):
	case !n.Services.Contains(addr):
		r.reject(path, "%s is outside network.services (%s); use one inside, such as %s", addr, n.Services, n.defaultDNSAddress())
	case addr == n.APIServiceAddress():
		r.reject(path, "%s belongs to the kubernetes Service; use another, such as %s", addr, n.defaultDNSAddress())
	case addr == n.Services.Addr(), !n.Services.Contains(addr.Next()):
		r.reject(path, "%s is the network or broadcast address of %s; use another, such as %s", addr, n.Services, n.defaultDNSAddress())
	}
}

func (n Network) defaultDNSAddress() netip.Addr {
	addr := n.Services.Addr()
	for range 10 {
		addr = addr.Next()
	}
	return addr
}

func (c *Cluster) checkPodRoom(r *report) {
	pods, room := c.Network.Pods, 0
	if !r.valid("network.pods") {
		return
	}
	if pods.Bits() <= nodeRangeBits {
		room = 1 << (nodeRangeBits - pods.Bits())
	}
	path := "network.pods"
	if !r.given(path) {
		path = "pools"
	}
	if need := c.count(); need > room {
		r.note(path, "each node takes a /24, and %s has room for %d of the %d needed; make network.pods larger", pods, room, need)
	}
}

// checkRange reports whether the range is a usable IPv4 network.
func checkRange(r *report, path string, p netip.Prefix) bool {
	switch {
	case !p.Addr().Is4():
		r.reject(path, "%s is IPv6, and slipway supports only IPv4 here", p)
		return false
	case p != p.Masked():
		r.reject(path, "%s has host bits set; the network is %s", p, p.Masked())
		return false
	}
	for _, reserved := range []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4"} {
		if p.Overlaps(netip.MustParsePrefix(reserved)) {
			r.reject(path, "%s overlaps the reserved range %s; use a private range", p, reserved)
			return false
		}
	}
	return true
}

func checkApart(r *report, path string, p netip.Prefix, otherPath string, other netip.Prefix) {
	if r.valid(path, otherPath) && p.Overlaps(other) {
		r.note(path, "%s overlaps %s (%s); move one of them", p, otherPath, other)
	}
}
