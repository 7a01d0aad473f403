package hetzner

import (
	"net"
	"net/netip"
)

// addrOf is not valid for nil.
func addrOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

func prefixOf(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.Prefix{}
	}
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(addrOf(network.IP), bits)
}

func ipNetOf(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

// lastOf returns the broadcast address of an IPv4 range.
func lastOf(prefix netip.Prefix) netip.Addr {
	bytes := prefix.Addr().As4()
	for i, mask := range net.CIDRMask(prefix.Bits(), 32) {
		bytes[i] |= ^mask
	}
	return netip.AddrFrom4(bytes)
}
