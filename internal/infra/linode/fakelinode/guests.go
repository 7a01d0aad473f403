package fakelinode

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
)

// Inventory implements cloudtest.Fake.
func (f *Fake) Inventory() (all []cloudtest.Resource) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.advance()
	add := func(kind, name string) { all = append(all, cloudtest.Resource{Kind: kind, Name: name}) }
	for _, i := range f.instances {
		add("server", i.Label)
	}
	for _, vpc := range f.vpcs {
		add("network", vpc.Label)
	}
	for _, w := range f.firewalls {
		add("firewall", w.Label)
	}
	for _, group := range f.groups {
		add("placement group", group.Label)
	}
	for _, b := range f.balancers {
		add("load balancer", *b.Label)
	}
	for _, volume := range f.volumes {
		add("volume", volume.Label)
	}
	slices.SortFunc(all, func(a, b cloudtest.Resource) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// Guests implements cloudtest.Fake.
func (f *Fake) Guests() []cloudtest.Guest {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.advance()
	return f.guests()
}

func (f *Fake) guests() (guests []cloudtest.Guest) {
	for _, i := range f.instances {
		if i.Status != linodego.InstanceDeleting {
			guests = append(guests, f.guest(i))
		}
	}
	slices.SortFunc(guests, func(a, b cloudtest.Guest) int { return cmp.Compare(a.Name, b.Name) })
	return guests
}

func (f *Fake) guest(i *instance) cloudtest.Guest {
	inside := i.link(linodego.InterfacePurposeVPC)
	guest := cloudtest.Guest{
		ID: strconv.Itoa(i.ID), Name: i.Label, Image: cmp.Or(value(f.image(i.Image)).short, i.Image), Type: i.Type, UserData: i.userData, Keys: i.keys,
		Private: value(inside).address, Group: value(i.PlacementGroup).Label, Labels: map[string]string{}, Running: i.next == linodego.InstanceRunning,
		Open: f.filter(i, cmp.Or(i.outward(), inside)).admitted(func(source netip.Prefix) bool { return !source.Addr().IsPrivate() }),
	}
	_, guest.Network = f.subnet(value(inside).subnet)
	for _, tag := range i.Tags {
		key, text, _ := strings.Cut(tag, "=")
		guest.Labels[key] = text
	}
	if i.outward() != nil {
		guest.Public = i.public
	} else if vlan := i.link(linodego.InterfacePurposeVLAN); vlan != nil {
		// The VPC is no way out. A VLAN is, if a Linode that is connected is on it too.
		exit := find(f.instances, func(other *instance) bool {
			return other.outward() != nil && value(other.link(linodego.InterfacePurposeVLAN)).vlan == vlan.vlan
		})
		if exit != nil {
			guest.Exit = value(exit.link(linodego.InterfacePurposeVPC)).address
		}
	}
	return guest
}

func (f *Fake) sync() {
	if f.settings.Backend == nil {
		return
	}
	var balancers []cloudtest.Balancer
	for _, b := range f.balancers {
		seen := cloudtest.Balancer{ID: strconv.Itoa(b.ID), Public: b.public}
		for _, p := range b.ports {
			if p.Protocol != linodego.ProtocolTCP {
				continue
			}
			var targets []netip.AddrPort
			for _, node := range p.nodes {
				if target := netip.MustParseAddrPort(node.Address); node.Mode == linodego.ModeAccept && f.reaches(b, target) {
					targets = append(targets, target)
				}
			}
			seen.Forward(p.Port, targets)
		}
		balancers = append(balancers, seen)
	}
	f.settings.Backend.Sync(f.guests(), balancers)
}

// reaches is false where a Linode's firewall keeps the NodeBalancer out, as it can any traffic of the VPC.
func (f *Fake) reaches(b *balancer, target netip.AddrPort) bool {
	i := f.instanceAt(b.subnet, target.Addr())
	if i == nil {
		return true // a backend outlives its Linode
	}
	rules := f.filter(i, i.link(linodego.InterfacePurposeVPC)).admitted(func(source netip.Prefix) bool { return source.Contains(b.sources.Addr()) })
	return slices.ContainsFunc(rules, func(r cloud.Rule) bool {
		return r.Protocol == "tcp" && r.First <= int(target.Port()) && int(target.Port()) <= r.Last
	})
}
