package hetzner

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const (
	routeStep    = "infra/route"
	routeSubject = "route to the internet"
	// routeLabel, on the bastion's firewall, holds the gateway of the route that slipway added to an existing network.
	// A route takes no labels, and the bastion is gone by the time that destroy removes it.
	routeLabel = "slipway/route"
)

func defaultRoute(gateway netip.Addr) hcloud.NetworkRoute {
	return hcloud.NetworkRoute{Destination: ipNetOf(netip.PrefixFrom(netip.IPv4Unspecified(), 0)), Gateway: gateway.AsSlice()}
}

// defaultGateway returns the gateway of the network's default route, which is not valid if there is none.
func defaultGateway(network *hcloud.Network) netip.Addr {
	if network != nil {
		for _, route := range network.Routes {
			if prefixOf(route.Destination).Bits() == 0 {
				return addrOf(route.Gateway)
			}
		}
	}
	return netip.Addr{}
}

// ownsDefaultRoute reports whether slipway added the existing network's default route.
func (d *driver) ownsDefaultRoute() bool {
	gateway := defaultGateway(d.seen.network)
	return gateway.IsValid() && slices.ContainsFunc(d.seen.firewalls, func(f *hcloud.Firewall) bool {
		return d.owns(f.Labels) && f.Labels[routeLabel] == gateway.String()
	})
}

// planRoute sends the network's traffic for the internet to the bastion's address. The bastion need not exist yet.
func (d *driver) planRoute(p *draft, after []string) {
	have, want, userOwned := defaultGateway(d.seen.network), p.Bastion.Address, d.file.ExistingNetwork != ""
	if have == want {
		return
	}
	if have.IsValid() && userOwned && !d.ownsDefaultRoute() {
		p.warn("network %s already sends traffic for the internet to %s, so private machines leave through that and not the bastion",
			d.seen.network.Name, have)
		return
	}
	firewall := d.Name(p.Bastion.Firewall)
	step := cloud.Create(routeStep, routeSubject, "through the bastion, "+want.String(), func(ctx context.Context) error {
		if have.IsValid() {
			if err := d.deleteRoute(ctx, d.clusterNetwork().ID, have); err != nil {
				return err
			}
		}
		if userOwned {
			if err := d.labelRoute(ctx, firewall, want); err != nil {
				return err
			}
		}
		return d.changeRoutes(ctx, "add", d.clusterNetwork().ID, func(network *hcloud.Network) ([]*hcloud.Action, error) {
			if defaultGateway(network) == want {
				return nil, nil
			}
			return one(d.api.Network.AddRoute(ctx, d.clusterNetwork(), hcloud.NetworkAddRouteOpts{Route: defaultRoute(want)}))
		})
	}, after...)
	if have.IsValid() {
		step.Changes = slices.Insert(step.Changes, 0, plan.Change{
			Action: plan.Delete, Subject: routeSubject, Detail: "through " + have.String(),
		})
	}
	p.add(step)
}

func (d *driver) labelRoute(ctx context.Context, name string, gateway netip.Addr) error {
	firewall := find(d.seen.firewalls, func(f *hcloud.Firewall) bool { return f.Name == name })
	if firewall == nil {
		firewall = &hcloud.Firewall{ID: d.ids.Get(ref{firewallKind, name}), Name: name}
	}
	want := labels{routeLabel: gateway.String()}
	maps.Copy(want, d.labels())
	return d.firewall(firewall).relabel(ctx, want)
}

func (d *driver) deleteRoute(ctx context.Context, id int64, gateway netip.Addr) error {
	return d.changeRoutes(ctx, "remove", id, func(network *hcloud.Network) ([]*hcloud.Action, error) {
		if defaultGateway(network) != gateway {
			return nil, nil
		}
		return one(d.api.Network.DeleteRoute(ctx, network, hcloud.NetworkDeleteRouteOpts{Route: defaultRoute(gateway)}))
	})
}

// changeRoutes reads the network, which is nil once deleted, before each attempt.
func (d *driver) changeRoutes(ctx context.Context, verb string, id int64, change func(*hcloud.Network) ([]*hcloud.Action, error)) error {
	return d.act(ctx, verb+" the "+routeSubject, func() ([]*hcloud.Action, error) {
		network, _, err := d.api.Network.GetByID(ctx, id)
		if err != nil {
			return nil, err
		}
		return change(network)
	})
}
