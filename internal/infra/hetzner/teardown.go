package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func (d *driver) Teardown(ctx context.Context) (*cloud.TeardownSteps, error) {
	kept, err := d.kept(ctx)
	if err != nil {
		return nil, err
	}
	// ifOwned returns a step that deletes the resource, or none if it is not the cluster's.
	ifOwned := func(id string, r resource, run func(context.Context) error, after ...string) []plan.Step {
		if !d.owns(r.labels) {
			return nil
		}
		return []plan.Step{cloud.Delete(id, r.String(), run, after...)}
	}
	var balancer, route, others []plan.Step
	for _, b := range d.seen.balancers {
		run := func(ctx context.Context) error { return d.deleteBalancer(ctx, b) }
		if b == d.seen.balancer {
			balancer = ifOwned(infra.BalancerStep, d.balancer(b), run)
		} else {
			others = append(others, ifOwned(infra.BalancerStep+"/"+b.Name, d.balancer(b), run)...)
		}
	}
	network := d.seen.network
	if d.ownsDefaultRoute() && !d.owns(network.Labels) {
		run := func(ctx context.Context) error { return d.deleteRoute(ctx, network.ID, defaultGateway(network)) }
		route = append(route, cloud.Delete(routeStep, routeSubject+" of network "+network.Name, run))
	}
	for _, key := range d.seen.keys {
		run := func(ctx context.Context) error { return d.deleteKey(ctx, key) }
		others = append(others, ifOwned(keyStep(key.Name), d.key(key), run)...)
	}
	for _, group := range d.seen.groups {
		run := func(ctx context.Context) error { return d.deleteGroup(ctx, group) }
		others = append(others, ifOwned(groupStep(group.Name), d.group(group), run)...)
	}
	// A label on a firewall is the only record of the route, so the route goes first.
	for _, firewall := range d.seen.firewalls {
		run := func(ctx context.Context) error { return d.deleteFirewall(ctx, firewall) }
		others = append(others, ifOwned(firewallStep(firewall.Name), d.firewall(firewall), run, plan.IDs(route)...)...)
	}
	// The network goes last: it is the likeliest to be blocked, and a failure would stop the other steps.
	if network != nil {
		run := func(ctx context.Context) error { return d.deleteNetwork(ctx, network) }
		others = append(others, ifOwned(networkStep, d.network(network), run, plan.IDs(others)...)...)
	}
	return &cloud.TeardownSteps{Balancer: balancer, Rest: slices.Concat(route, others), Kept: kept}, nil
}

func (d *driver) deleteBalancer(ctx context.Context, b *hcloud.LoadBalancer) error {
	if err := d.act(ctx, "delete load balancer "+b.Name, func() ([]*hcloud.Action, error) {
		result, _, err := d.api.LoadBalancer.DeleteWithResult(ctx, b)
		return []*hcloud.Action{result.Action}, err
	}, hcloud.ErrorCodeNotFound); err != nil {
		return err
	}
	return awaitGone(ctx, d.balancer(b), d.api.LoadBalancer.GetByID)
}

func (d *driver) deleteGroup(ctx context.Context, group *hcloud.PlacementGroup) error {
	r := d.group(group)
	users, err := d.foreignServers(ctx, group.Servers)
	if err != nil || users != nil {
		return blocked(r, users, err)
	}
	return d.delete(ctx, r, func() (*hcloud.Response, error) { return d.api.PlacementGroup.Delete(ctx, group) })
}

func (d *driver) deleteFirewall(ctx context.Context, firewall *hcloud.Firewall) error {
	var servers []int64
	var selectors []string
	for _, user := range firewall.AppliedTo {
		if user.Server != nil {
			servers = append(servers, user.Server.ID)
		} else if user.LabelSelector != nil {
			selectors = append(selectors, "the label selector "+user.LabelSelector.Selector)
		}
	}
	r := d.firewall(firewall)
	users, err := d.foreignServers(ctx, servers)
	users = append(users, selectors...)
	if err != nil || users != nil {
		return blocked(r, users, err)
	}
	return d.delete(ctx, r, func() (*hcloud.Response, error) { return d.api.Firewall.Delete(ctx, firewall) })
}

// deleteNetwork looks again first, since Hetzner would detach someone else's server rather than refuse.
func (d *driver) deleteNetwork(ctx context.Context, was *hcloud.Network) error {
	r := d.network(was)
	network, err := call(ctx, "read "+r.String(), func() (*hcloud.Network, *hcloud.Response, error) {
		return d.api.Network.GetByID(ctx, r.id)
	})
	if err != nil || network == nil {
		return err
	}
	var servers []int64
	for _, server := range network.Servers {
		servers = append(servers, server.ID)
	}
	users, err := d.foreignServers(ctx, servers)
	if err != nil {
		return err
	}
	for _, attached := range network.LoadBalancers {
		b, err := call(ctx, "read a load balancer", func() (*hcloud.LoadBalancer, *hcloud.Response, error) {
			return d.api.LoadBalancer.GetByID(ctx, attached.ID)
		})
		if err != nil {
			return err
		}
		if b != nil {
			users = append(users, d.balancer(b).String())
		}
	}
	if users != nil {
		return blocked(r, users, nil)
	}
	return d.delete(ctx, r, func() (*hcloud.Response, error) { return d.api.Network.Delete(ctx, network) })
}

// foreignServers names those of the servers that remain now that the cluster's are gone, and waits for any that are going.
func (d *driver) foreignServers(ctx context.Context, ids []int64) (names []string, _ error) {
	if len(ids) == 0 {
		return nil, nil
	}
	servers, err := list(ctx, "servers", d.api.Server.All)
	if err != nil {
		return nil, err
	}
	for _, s := range servers {
		switch {
		case !slices.Contains(ids, s.ID):
		case s.Status != hcloud.ServerStatusDeleting:
			names = append(names, d.server(s).String())
		default:
			if err := awaitGone(ctx, d.server(s), d.api.Server.GetByID); err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

func blocked(r resource, users []string, err error) error {
	if err != nil {
		return err
	}
	return fail.Failed.Errorf("%s is still used by %s, which slipway did not make", r, listed(users)).
		Then("delete or detach that, then run destroy again")
}
