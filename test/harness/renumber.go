//go:build e2e

package harness

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

// None of these adds a new address to KnownHostsFile. They are for containers, and change Host.Address.

// Place returns the address on the hosts' network that ends in n.
func (f *Fleet) Place(n int) string { return place(f.Subnet, n) }

// Readdress gives running hosts other addresses on their network, as a DHCP server would. Those last until they stop.
func (f *Fleet) Readdress(t testing.TB, addresses map[*Host]string) {
	t.Helper()
	for h, address := range addresses {
		h.Sh(t, `link=$(ip -o -4 address show to "$1" | cut -d ' ' -f 2)
			ip address delete "$1/$3" dev "$link"
			ip address add "$2/$3" dev "$link"
			ip route replace default via "$4"`, h.Address, address, fmt.Sprint(f.Subnet.Bits()), f.Bastion.Address)
		h.Address = address
	}
	// Nothing announces the change, so the neighbours would go on sending to the old hardware addresses for a while.
	for _, h := range append([]*Host{f.Bastion}, f.Hosts...) {
		h.Sh(t, `for link in /sys/class/net/eth*; do ip neighbor flush dev "${link##*/}"; done`)
	}
}

// MoveToNewNetwork cuts the power of all the hosts, and boots them on another network behind the bastion.
func (f *Fleet) MoveToNewNetwork(t testing.TB) {
	t.Helper()
	old, side := f.inner, "inner-"+Unique()
	f.Subnet = f.network(t, side, "--internal")
	f.inner = f.id + "-" + side
	f.Bastion.connect(t, f.Place(2))
	for _, h := range f.Hosts {
		// entry.sh reads this file.
		h.Write(t, "/etc/gateway", f.Bastion.Address)
	}
	for _, h := range f.Hosts {
		h.Stop(t)
	}
	for _, h := range f.Hosts {
		f.Podman(t, "network", "disconnect", old, h.Container)
		h.connect(t, f.Place(int(netip.MustParseAddr(h.Address).As4()[3])))
		h.Start(t)
	}
}

// connect plugs the host into the fleet's present network.
func (h *Host) connect(t testing.TB, address string) {
	t.Helper()
	_, mac, _ := strings.Cut(attachment(h.fleet.inner, address), ",mac=")
	h.fleet.Podman(t, "network", "connect", "--ip", address, "--mac-address", mac, h.fleet.inner, h.Container)
	h.Address = address
}
