package linode

import (
	"net/netip"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud"
)

// vlanRange numbers the VLAN that joins the private machines to the bastion. A VPC has no route table, and Akamai's
// own guide to routing through another Linode uses a VLAN. The range is set aside for tests of network equipment.
func vlanRange() netip.Prefix { return netip.MustParsePrefix("198.18.0.0/16") }

// vlanAddress is unique, since no network is larger than a /16.
func vlanAddress(private netip.Addr) netip.Prefix {
	address, host := vlanRange().Addr().As4(), private.As16()
	copy(address[2:], host[14:])
	return netip.PrefixFrom(netip.AddrFrom4(address), vlanRange().Bits())
}

// wiring is how a machine is connected besides its place in the VPC, in either of the two interface models.
type wiring struct {
	// Only a public interface has IPv6. Without that, the public IPv4 address comes by NAT.
	public, nat bool
	// vlan is a label, or "". Linode makes a VLAN for its first member and drops it after its last.
	vlan string
}

func (d *driver) wiringOf(m *cloud.Machine) wiring {
	ipv6 := *d.Config.Provider.Linode.PublicNet.IPv6
	w := wiring{public: !m.Private && ipv6, nat: !m.Private && !ipv6}
	if bastion := d.desired.Bastion; m.Private || bastion != nil && bastion.Slot == m.Slot {
		w.vlan = "slipway-" + d.UID
	}
	return w
}

// configInterfaces are for the legacy model, in which they belong to a configuration profile.
func (d *driver) configInterfaces(m *cloud.Machine) (all []linodego.InstanceConfigInterfaceCreateOptions) {
	w, address := d.wiringOf(m), &linodego.VPCIPv4CreateOptions{VPC: m.Address.String()}
	if w.public {
		all = append(all, linodego.InstanceConfigInterfaceCreateOptions{Purpose: linodego.InterfacePurposePublic, Primary: true})
	}
	if w.nat {
		address.NAT1To1 = new("any")
	}
	all = append(all, linodego.InstanceConfigInterfaceCreateOptions{
		Purpose: linodego.InterfacePurposeVPC, Primary: !w.public, SubnetID: new(d.ids.Get(networkStep)), IPv4: address,
	})
	if w.vlan != "" {
		all = append(all, linodego.InstanceConfigInterfaceCreateOptions{
			Purpose: linodego.InterfacePurposeVLAN, Label: w.vlan, IPAMAddress: vlanAddress(m.Address).String(),
		})
	}
	return all
}

// linodeInterfaces are for the newer model, in which each belongs to the Linode and has the firewall.
func (d *driver) linodeInterfaces(m *cloud.Machine, firewall int) (all []linodego.LinodeInstanceInterfaceCreateOptions) {
	add := func(options linodego.LinodeInterfaceCreateOptions) {
		all = append(all, linodego.LinodeInstanceInterfaceCreateOptions{LinodeInterfaceCreateOptions: options})
	}
	w, address := d.wiringOf(m), linodego.VPCInterfaceIPv4AddressCreateOptions{Address: new(m.Address.String()), Primary: new(true)}
	route := &linodego.InterfaceDefaultRouteCreateOptions{IPv4: new(true)}
	if w.public {
		route.IPv6 = new(true)
		add(linodego.LinodeInterfaceCreateOptions{
			FirewallID: &firewall, DefaultRoute: route, Public: &linodego.PublicInterfaceCreateOptions{},
		})
		route = nil
	}
	if w.nat {
		address.NAT1To1Address = new("auto")
	}
	add(linodego.LinodeInterfaceCreateOptions{FirewallID: &firewall, DefaultRoute: route, VPC: &linodego.VPCInterfaceCreateOptions{
		SubnetID: d.ids.Get(networkStep),
		IPv4:     &linodego.VPCInterfaceIPv4CreateOptions{Addresses: []linodego.VPCInterfaceIPv4AddressCreateOptions{address}},
	}})
	if w.vlan != "" {
		add(linodego.LinodeInterfaceCreateOptions{
			VLAN: &linodego.VLANInterfaceCreateOptions{VLANLabel: w.vlan, IPAMAddress: new(vlanAddress(m.Address).String())},
		})
	}
	return all
}
