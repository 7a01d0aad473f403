package fakehetzner

import (
	"net/http"
	"net/netip"
	"slices"
)

const networkServers = 100

type subnet struct {
	Type    string       `json:"type"`
	Range   netip.Prefix `json:"ip_range"`
	Zone    string       `json:"network_zone"`
	Gateway netip.Addr   `json:"gateway"`
}

type route struct {
	Destination netip.Prefix `json:"destination"`
	Gateway     netip.Addr   `json:"gateway"`
}

type network struct {
	identity
	Range        netip.Prefix `json:"ip_range"`
	Subnets      []subnet     `json:"subnets"`
	Routes       []route      `json:"routes"`
	Servers      []int64      `json:"servers"`
	Balancers    []int64      `json:"load_balancers"`
	Protection   protection   `json:"protection"`
	ExposeRoutes bool         `json:"expose_routes_to_vswitch"`
}

func (n *network) gateway() netip.Addr { return n.Range.Addr().Next() }

type networkRequest struct {
	naming
	Range   netip.Prefix `json:"ip_range"`
	Subnets []subnet     `json:"subnets"`
}

func (f *Fake) routeNetworks() {
	serve(f, &f.networks, "network")
	f.route("POST /v1/networks", decoded(f.createNetwork))
	on(f, &f.networks, "POST /v1/networks/{id}/actions/add_route", func(n *network, r route) reply {
		switch {
		case !n.Range.Contains(r.Gateway) || r.Gateway == n.gateway():
			return invalid("%s cannot be a gateway", r.Gateway)
		case slices.ContainsFunc(n.Routes, func(other route) bool { return other.Destination.Overlaps(r.Destination) }):
			return invalid("%s overlaps another route", r.Destination)
		}
		n.Routes = append(n.Routes, r)
		return started(f.start("add_route", "network", n.ID, nil))
	})
	on(f, &f.networks, "POST /v1/networks/{id}/actions/delete_route", func(n *network, r route) reply {
		if !slices.Contains(n.Routes, r) {
			return invalid("no such route")
		}
		n.Routes = slices.DeleteFunc(n.Routes, func(other route) bool { return other == r })
		return started(f.start("delete_route", "network", n.ID, nil))
	})
	on(f, &f.networks, "DELETE /v1/networks/{id}", func(n *network, _ noBody) reply {
		// Hetzner may cut its members off instead, so even asking is wrong.
		if len(n.Servers)+len(n.Balancers) > 0 {
			return violation(http.StatusConflict, "resource_in_use", "network %s still has members", n.Name)
		}
		f.networks.remove(n)
		return reply{status: http.StatusNoContent}
	})
}

func (f *Fake) createNetwork(request networkRequest) reply {
	if answer, ok := f.networks.admit(request.naming); !ok {
		return answer
	}
	if r := request.Range; !r.Addr().Is4() || !r.Addr().IsPrivate() || r.Bits() > 24 || r != r.Masked() {
		return invalid("%s is not a private IPv4 range of /24 or more", r)
	}
	n := &network{identity: f.identify(request.Name, request.Labels), Range: request.Range, Subnets: []subnet{}, Routes: []route{}}
	for _, s := range request.Subnets {
		zoned := slices.ContainsFunc(locations(), func(l location) bool { return l.NetworkZone == s.Zone })
		if !zoned || s.Zone != request.Subnets[0].Zone || !n.Range.Contains(s.Range.Addr()) || s.Range.Bits() < n.Range.Bits() {
			return invalid("subnet %s in %s does not fit the network", s.Range, s.Zone)
		}
		s.Gateway = n.gateway()
		n.Subnets = append(n.Subnets, s)
	}
	f.networks = append(f.networks, n)
	return created(envelope{"network": n})
}

// attach gives out the lowest free address where none is asked for.
func (f *Fake) attach(attachments *[]attachment, id int64, asked *string, at location) (reply, bool) {
	n := f.networks.byID(id)
	if n == nil {
		return invalid("no network %d", id), false
	}
	for _, s := range n.Subnets {
		if s.Zone != at.NetworkZone {
			continue
		}
		address := s.Range.Addr().Next()
		if asked != nil {
			address, _ = netip.ParseAddr(*asked)
		}
		for asked == nil && f.held(n, address) {
			address = address.Next()
		}
		if !s.Range.Contains(address.Prev()) || !s.Range.Contains(address.Next()) {
			continue
		}
		if f.held(n, address) {
			return violation(http.StatusConflict, "ip_not_available", "%s is in use", address), false
		}
		*attachments = append(*attachments, attachment{id, address})
		return reply{}, true
	}
	return violation(http.StatusUnprocessableEntity, "no_subnet_available", "no subnet in %s has that address", at.NetworkZone), false
}

func (f *Fake) held(n *network, address netip.Addr) bool {
	a := attachment{n.ID, address}
	return address == n.gateway() ||
		f.servers.find(func(s *server) bool { return slices.Contains(s.PrivateNet, a) }) != nil ||
		f.balancers.find(func(b *balancer) bool { return slices.Contains(b.PrivateNet, a) }) != nil
}
