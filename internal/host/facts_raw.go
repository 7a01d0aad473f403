package host

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"

	"slipway/internal/hostinfo"
)

// learnRaw reads the kernel's own tables, for a machine that has no ip command yet.
// Links come first, then routes, then addresses.
func learnRaw(f *hostinfo.Facts, key, value string) error {
	switch key {
	case "raw-link":
		var link hostinfo.Link
		_, err := fmt.Sscan(value, &link.Name, &link.MTU)
		f.Links = append(f.Links, link)
		return err
	case "raw-route":
		var route hostinfo.Route
		var to, via, mask, unused uint32
		_, err := fmt.Sscanf(value, "%s %x %x %x %d %d %d %x", &route.Link, &to, &via, &unused, &unused, &unused, &unused, &mask)
		route.To = "default"
		if mask != 0 {
			route.To = netip.PrefixFrom(rawAddress(to), bits.OnesCount32(mask)).String()
		}
		if via != 0 {
			route.Via = rawAddress(via).String()
		}
		f.Routes = append(f.Routes, route)
		return err
	}
	address, err := netip.ParseAddr(value)
	if _, known := f.LinkWith(value); known || err != nil || address.IsLoopback() {
		return err
	}
	// The tables do not say which link holds an address, so it is the one whose route fits best.
	name, best := "", -1
	for _, route := range f.Routes {
		if to := route.Prefix(); to.Contains(address) && to.Bits() > best {
			name, best = route.Link, to.Bits()
		}
	}
	if i := slices.IndexFunc(f.Links, func(l hostinfo.Link) bool { return l.Name == name }); i >= 0 {
		f.Links[i].Addresses = append(f.Links[i].Addresses, hostinfo.LinkAddress{IP: value})
	}
	return nil
}

func rawAddress(value uint32) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.LittleEndian.AppendUint32(nil, value)))
}
