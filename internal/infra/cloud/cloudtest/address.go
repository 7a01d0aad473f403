package cloudtest

import "net/netip"

// FreeAddress returns the lowest public address from the tenth that is not taken, or an invalid one if all are.
func FreeAddress(settings Settings, taken func(netip.Addr) bool) netip.Addr {
	public := settings.Public
	if !public.IsValid() {
		public = netip.MustParsePrefix("100.64.0.0/22")
	}
	// The last address is for broadcasts.
	for n, address := 0, public.Masked().Addr(); public.Contains(address.Next()); n, address = n+1, address.Next() {
		if n >= 10 && !taken(address) {
			return address
		}
	}
	return netip.Addr{}
}
