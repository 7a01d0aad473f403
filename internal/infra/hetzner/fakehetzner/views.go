package fakehetzner

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
)

// changed works out the members that mirror others, and tells the backend.
func (f *Fake) changed() {
	for _, n := range f.networks {
		n.Servers, n.Balancers = []int64{}, []int64{}
	}
	for _, g := range f.groups {
		g.Servers = []int64{}
	}
	for _, w := range f.firewalls {
		w.AppliedTo = []serverReference{}
	}
	for _, s := range f.servers {
		if s.Locked = f.busy(s.ID); s.Group != nil {
			s.Group.Servers = append(s.Group.Servers, s.ID)
		}
		for _, a := range s.PrivateNet {
			n := f.networks.byID(a.Network)
			n.Servers = append(n.Servers, s.ID)
		}
		for _, applied := range s.PublicNet.Firewalls {
			w := f.firewalls.byID(applied.ID)
			w.AppliedTo = append(w.AppliedTo, referTo(s))
		}
	}
	for _, b := range f.balancers {
		for _, a := range b.PrivateNet {
			n := f.networks.byID(a.Network)
			n.Balancers = append(n.Balancers, b.ID)
		}
	}
	if f.settings.Backend != nil {
		f.settings.Backend.Sync(f.guests(), f.serving())
	}
}

// Guests implements cloudtest.Fake.
func (f *Fake) Guests() []cloudtest.Guest {
	defer f.enter()()
	return f.guests()
}

func (f *Fake) guests() (guests []cloudtest.Guest) {
	for _, s := range f.servers {
		guests = append(guests, f.guest(s))
	}
	slices.SortFunc(guests, func(a, b cloudtest.Guest) int { return cmp.Compare(a.Name, b.Name) })
	return guests
}

func (f *Fake) guest(s *server) cloudtest.Guest {
	g := cloudtest.Guest{
		ID: strconv.FormatInt(s.ID, 10), Name: s.Name, Image: s.Image.shortName(), Type: s.ServerType.Name, UserData: []byte(s.userData),
		Keys: s.keys, Public: s.publicIPv4(), Labels: maps.Clone(s.Labels), Running: s.Status == "running" || s.Status == "starting",
	}
	if s.Group != nil {
		g.Group = s.Group.Name
	}
	if len(s.PrivateNet) > 0 {
		n := f.networks.byID(s.PrivateNet[0].Network)
		g.Private, g.Network = s.PrivateNet[0].IP, n.Range
		if i := slices.IndexFunc(n.Routes, func(r route) bool { return r.Destination.Bits() == 0 }); i >= 0 && !s.public() {
			g.Exit = n.Routes[i].Gateway
		}
	}
	rules := []rule{}
	if s.public() && len(s.PublicNet.Firewalls) == 0 {
		rules = []rule{{Protocol: "tcp", Port: "1-65535", Sources: cloud.Anywhere()}, {Protocol: "udp", Port: "1-65535", Sources: cloud.Anywhere()}}
	}
	for _, applied := range s.PublicNet.Firewalls {
		rules = append(rules, f.firewalls.byID(applied.ID).Rules...)
	}
	for _, r := range rules {
		ports, _ := r.ports() // checked when it was set
		g.Open = append(g.Open, cloud.Rule{Ports: ports, Sources: r.Sources})
	}
	return g
}

// serving lists the load balancers that pass traffic from outside.
func (f *Fake) serving() (balancers []cloudtest.Balancer) {
	for _, b := range f.balancers {
		if !b.PublicNet.Enabled || len(b.Services) == 0 {
			continue
		}
		view := cloudtest.Balancer{ID: strconv.FormatInt(b.ID, 10), Public: b.PublicNet.IPv4.IP}
		for _, s := range b.Services {
			var targets []netip.AddrPort
			for _, t := range b.Targets {
				targets = append(targets, netip.AddrPortFrom(b.reach(f.servers.byID(t.Server.ID), t), uint16(s.DestinationPort)))
			}
			view.Forward(s.ListenPort, targets)
		}
		balancers = append(balancers, view)
	}
	return balancers
}

func (c collection[T]) identities() (all []*identity) {
	for _, item := range c {
		all = append(all, item.self())
	}
	return all
}

func (f *Fake) everything() map[string][]*identity {
	return map[string][]*identity{
		"server": f.servers.identities(), "network": f.networks.identities(), "firewall": f.firewalls.identities(), "placement group": f.groups.identities(),
		"SSH key": f.keys.identities(), "load balancer": f.balancers.identities(), "volume": f.volumes.identities(),
	}
}

// Inventory implements cloudtest.Fake. It lists a primary IP once that has outlived its server, and routes.
func (f *Fake) Inventory() (resources []cloudtest.Resource) {
	defer f.enter()()
	for kind, all := range f.everything() {
		for _, item := range all {
			resources = append(resources, cloudtest.Resource{Kind: kind, Name: item.Name})
		}
	}
	for _, a := range f.addresses {
		if a.AssigneeID == nil {
			resources = append(resources, cloudtest.Resource{Kind: "primary IP", Name: a.IP})
		}
	}
	for _, n := range f.networks {
		for _, r := range n.Routes {
			resources = append(resources, cloudtest.Resource{Kind: "route", Name: n.Name + " " + r.Destination.String()})
		}
	}
	slices.SortFunc(resources, func(a, b cloudtest.Resource) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return resources
}
