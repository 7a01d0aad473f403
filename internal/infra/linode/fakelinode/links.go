package fakelinode

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
)

// link is an interface of either model.
type link struct {
	id      int
	purpose linodego.ConfigInterfacePurpose
	// firewall is the one that it was made with.
	firewall int
	// primary has the default route.
	primary, nat bool
	subnet       int
	address      netip.Addr
	vlan, ipam   string
}

func configLinks(interfaces []linodego.InstanceConfigInterfaceCreateOptions) (links []*link) {
	for _, in := range interfaces {
		address, _ := netip.ParseAddr(value(in.IPv4).VPC)
		links = append(links, &link{
			purpose: in.Purpose, primary: in.Primary, nat: value(value(in.IPv4).NAT1To1) == "any",
			subnet: value(in.SubnetID), address: address, vlan: in.Label, ipam: in.IPAMAddress,
		})
	}
	return links
}

func linodeLinks(options linodego.InstanceCreateOptions) (links []*link) {
	for _, in := range options.LinodeInterfaces { //nolint:staticcheck // The SDK decodes into no other field.
		l := &link{firewall: value(in.FirewallID), primary: value(value(in.DefaultRoute).IPv4)}
		switch addresses := value(value(in.VPC).IPv4).Addresses; {
		case in.Public != nil && in.VPC == nil && in.VLAN == nil:
			l.purpose = linodego.InterfacePurposePublic
		case in.VLAN != nil && in.VPC == nil && in.Public == nil && in.FirewallID == nil:
			l.purpose, l.vlan, l.ipam = linodego.InterfacePurposeVLAN, in.VLAN.VLANLabel, value(in.VLAN.IPAMAddress)
		case len(addresses) == 1 && in.Public == nil && in.VLAN == nil:
			l.purpose, l.subnet, l.nat = linodego.InterfacePurposeVPC, in.VPC.SubnetID, value(addresses[0].NAT1To1Address) == "auto"
			l.address, _ = netip.ParseAddr(value(addresses[0].Address))
		}
		links = append(links, l)
	}
	return links
}

func (f *Fake) checkGeneration(in linodego.InstanceCreateOptions) *refusal {
	switch allowed := f.account.InterfacesForNewLinodes; {
	case in.InterfaceGeneration == linodego.GenerationLegacyConfig && allowed != linodego.LinodeOnly:
		if in.NetworkHelper != nil || in.Image == "" && in.Interfaces != nil {
			return invalid("interfaces", "Network Helper and interfaces belong to a configuration profile")
		}
		if in.Image != "" && !f.account.NetworkHelper {
			return invalid("interfaces", "Nothing would configure them, since Network Helper is off")
		}
		return nil
	case in.InterfaceGeneration == linodego.GenerationLinode && allowed != linodego.LegacyConfigOnly:
		if in.FirewallID != 0 || in.PrivateIP {
			return invalid("firewall_id", "Not with Linode interfaces")
		}
		return checkRegion(in.Region, "Linode Interfaces")
	}
	return invalid("interface_generation", "%q is not allowed on this account", in.InterfaceGeneration)
}

func (i *instance) link(purpose linodego.ConfigInterfacePurpose) *link {
	return find(i.links, func(l *link) bool { return l.purpose == purpose })
}

// outward returns the interface that the internet reaches, if any.
func (i *instance) outward() *link {
	return find(i.links, func(l *link) bool { return l.nat || l.purpose == linodego.InterfacePurposePublic })
}

// connect changes nothing unless all the links are valid.
func (f *Fake) connect(i *instance, links []*link) *refusal {
	trial := &instance{links: slices.Concat(i.links, links)}
	for _, l := range links {
		refused := f.checkFirewall(l.firewall)
		switch {
		case trial.link(l.purpose) != l || l.nat && trial.link(linodego.InterfacePurposePublic) != nil:
			refused = invalid("interfaces", "One of each kind at most, and no NAT beside a public one")
		case l == trial.outward() && !l.primary:
			refused = invalid("interfaces", "The way to the internet must be the default route")
		case l.purpose == linodego.InterfacePurposeVPC:
			refused = cmp.Or(refused, f.checkFree(l.subnet, i.Region, netip.PrefixFrom(l.address, 32)))
		case l.purpose == linodego.InterfacePurposeVLAN:
			if _, err := netip.ParsePrefix(l.ipam); err != nil || l.primary || !plainLabel.MatchString(l.vlan) || doubled.MatchString(l.vlan) {
				refused = invalid("interfaces", "A VLAN needs a label and an address, and cannot be primary")
			}
		case l.purpose != linodego.InterfacePurposePublic:
			refused = invalid("interfaces", "Each must be exactly one of public, VPC and VLAN")
		}
		if refused != nil {
			return refused
		}
		l.id = f.nextID()
	}
	i.links = trial.links
	return nil
}

type interfaceList struct {
	Interfaces []linodego.LinodeInterface `json:"interfaces"`
}

func listInterfaces(_ *http.Request, i *instance, _ none) (list interfaceList, _ *refusal) {
	if i.InterfaceGeneration != linodego.GenerationLinode {
		return list, invalid("", "This Linode uses configuration profile interfaces")
	}
	for _, l := range i.links {
		item := linodego.LinodeInterface{ID: l.id}
		switch l.purpose {
		case linodego.InterfacePurposePublic:
			item.Public = &linodego.PublicInterface{}
		case linodego.InterfacePurposeVPC:
			item.VPC = &linodego.VPCInterface{SubnetID: l.subnet}
		case linodego.InterfacePurposeVLAN:
			item.VLAN = &linodego.VLANInterface{VLANLabel: l.vlan}
		}
		list.Interfaces = append(list.Interfaces, item)
	}
	return list, nil
}
