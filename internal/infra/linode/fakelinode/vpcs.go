package fakelinode

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
)

func (f *Fake) vpc(id int) *linodego.VPC {
	return find(f.vpcs, func(v *linodego.VPC) bool { return v.ID == id })
}

// subnet returns nil and an invalid range if there is none.
func (f *Fake) subnet(id int) (*linodego.VPC, netip.Prefix) {
	for _, vpc := range f.vpcs {
		for _, subnet := range vpc.Subnets {
			if subnet.ID == id {
				return vpc, netip.MustParsePrefix(subnet.IPv4)
			}
		}
	}
	return nil, netip.Prefix{}
}

// withMembers fills in what is on each subnet.
func (f *Fake) withMembers(vpc *linodego.VPC) *linodego.VPC {
	for n := range vpc.Subnets {
		subnet := &vpc.Subnets[n]
		subnet.Linodes, subnet.Nodebalancers = nil, nil
		for _, i := range f.instances {
			if value(i.link(linodego.InterfacePurposeVPC)).subnet == subnet.ID {
				subnet.Linodes = append(subnet.Linodes, linodego.VPCSubnetLinode{ID: i.ID})
			}
		}
		for _, b := range f.balancers {
			if b.subnet == subnet.ID {
				subnet.Nodebalancers = append(subnet.Nodebalancers, linodego.VPCSubnetNodebalancers{ID: b.ID, Ipv4Range: b.sources.String()})
			}
		}
	}
	return vpc
}

func (f *Fake) addresses() (all []linodego.VPCIP) {
	for _, i := range f.instances {
		if l := i.link(linodego.InterfacePurposeVPC); l != nil {
			vpc, _ := f.subnet(l.subnet)
			ip := linodego.VPCIP{Address: new(l.address.String()), LinodeID: i.ID, VPCID: vpc.ID, SubnetID: l.subnet, InterfaceID: l.id}
			if l.nat {
				ip.NAT1To1 = new(i.public.String())
			}
			all = append(all, ip)
		}
	}
	return all
}

// checkFree keeps a subnet's first two and last two addresses back.
func (f *Fake) checkFree(subnet int, region string, block netip.Prefix) *refusal {
	vpc, within := f.subnet(subnet)
	if vpc == nil || vpc.Region != region || !block.IsValid() {
		return invalid("subnet_id", "No such subnet in %s, or no address", region)
	}
	for address := block.Addr(); block.Contains(address); address = address.Next() {
		if !within.Contains(address.Prev().Prev()) || !within.Contains(address.Next().Next()) {
			return invalid("ipv4", "%s is reserved or outside %s", address, within)
		}
		if f.instanceAt(subnet, address) != nil || slices.ContainsFunc(f.balancers, func(b *balancer) bool { return b.subnet == subnet && b.sources.Contains(address) }) {
			return conflict("ipv4", "%s is already in use in the subnet", address)
		}
	}
	return nil
}

func (f *Fake) instanceAt(subnet int, address netip.Addr) *instance {
	return find(f.instances, func(i *instance) bool {
		l := i.link(linodego.InterfacePurposeVPC)
		return l != nil && l.subnet == subnet && l.address == address
	})
}

func (f *Fake) routeVPCs() {
	listOf(f, "/vpcs", func() (all []*linodego.VPC) {
		for _, vpc := range f.vpcs {
			all = append(all, f.withMembers(vpc))
		}
		return all
	})
	listOf(f, "/vpcs/ips", f.addresses)
	listWithin(f, "/vpcs/{id}/subnets", f.vpc, func(vpc *linodego.VPC) []linodego.VPCSubnet { return f.withMembers(vpc).Subnets })
	handle(f, "POST /vpcs", f.createVPC)
	within(f, "POST /vpcs/{id}/subnets", f.vpc, f.createSubnet)
	within(f, "GET /vpcs/{id}", f.vpc, func(_ *http.Request, vpc *linodego.VPC, _ none) (*linodego.VPC, *refusal) {
		return f.withMembers(vpc), nil
	})
	within(f, "DELETE /vpcs/{id}", f.vpc, func(_ *http.Request, vpc *linodego.VPC, _ none) (none, *refusal) {
		if slices.ContainsFunc(f.withMembers(vpc).Subnets, func(s linodego.VPCSubnet) bool { return len(s.Linodes)+len(s.Nodebalancers) > 0 }) {
			return none{}, conflict("", "Cannot delete a VPC with resources in its subnets")
		}
		return drop(&f.vpcs, vpc)
	})
}

func (f *Fake) createVPC(r *http.Request, in linodego.VPCCreateOptions) (*linodego.VPC, *refusal) {
	refused := checkRegion(in.Region, "VPCs")
	if !plainLabel.MatchString(in.Label) || doubled.MatchString(in.Label) {
		refused = invalid("label", "%q is not a VPC's label", in.Label)
	} else if slices.ContainsFunc(f.vpcs, func(v *linodego.VPC) bool { return v.Label == in.Label }) {
		refused = conflict("label", "Label must be unique")
	}
	vpc := &linodego.VPC{ID: f.nextID(), Label: in.Label, Description: in.Description, Region: in.Region}
	for _, subnet := range in.Subnets {
		_, bad := f.createSubnet(r, vpc, subnet)
		refused = cmp.Or(refused, bad)
	}
	if refused == nil {
		f.vpcs = append(f.vpcs, vpc)
	}
	return vpc, refused
}

func (f *Fake) createSubnet(_ *http.Request, vpc *linodego.VPC, in linodego.VPCSubnetCreateOptions) (subnet linodego.VPCSubnet, _ *refusal) {
	block, err := netip.ParsePrefix(in.IPv4)
	if err != nil || !block.Addr().IsPrivate() || block.Overlaps(netip.MustParsePrefix("192.168.128.0/17")) || !plainLabel.MatchString(in.Label) {
		return subnet, invalid("ipv4", "%q with the label %q is not allowed", in.IPv4, in.Label)
	}
	if slices.ContainsFunc(vpc.Subnets, func(s linodego.VPCSubnet) bool { return netip.MustParsePrefix(s.IPv4).Overlaps(block) }) {
		return subnet, conflict("ipv4", "Overlaps another subnet")
	}
	subnet = linodego.VPCSubnet{ID: f.nextID(), Label: in.Label, IPv4: in.IPv4}
	vpc.Subnets = append(vpc.Subnets, subnet)
	return subnet, nil
}
