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

func (d *driver) Teardown(ctx context.Context) (steps []plan.Step, kept []string, err error) {
	if kept, err = d.kept(ctx); err != nil {
		return nil, nil, err
	}
	var earlier []string
	add := func(id string, r resource, run func(context.Context) error, after ...string) {
		if d.owns(r.labels) {
			steps, earlier = append(steps, cloud.Delete(id, r.String(), run, after...)), append(earlier, id)
		}
	}
	for _, b := range d.seen.balancers {
		id := infra.BalancerStep
		if b != d.seen.balancer {
			id += "/" + b.Name
		}
		add(id, d.balancer(b), func(ctx context.Context) error { return d.deleteBalancer(ctx, b) })
	}
	if network := d.seen.network; d.notedExit() && !d.owns(network.Labels) {
		steps = append(steps, cloud.Delete(routeStep, routeSubject+" of network "+network.Name, func(ctx context.Context) error {
			return d.deleteRoute(ctx, network.ID, exitOf(network))
		}))
	}
	for _, key := range d.seen.keys {
		add(keyStep(key.Name), d.key(key), func(ctx context.Context) error { return d.deleteKey(ctx, key) })
	}
	for _, group := range d.seen.groups {
		add(groupStep(group.Name), d.group(group), func(ctx context.Context) error { return d.deleteGroup(ctx, group) })
	}
	for _, firewall := range d.seen.firewalls {
		add(firewallStep(firewall.Name), d.firewall(firewall), func(ctx context.Context) error { return d.deleteFirewall(ctx, firewall) }, routeStep)
	}
	// The network is the likeliest to be blocked, and a failure would stop the other steps.
	if network := d.seen.network; network != nil {
		add(networkStep, d.network(network), func(ctx context.Context) error { return d.deleteNetwork(ctx, network) }, slices.Clone(earlier)...)
	}
	return steps, kept, nil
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
	users, err := d.strangers(ctx, group.Servers)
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
	users, err := d.strangers(ctx, servers)
	if users = append(users, selectors...); err != nil || users != nil {
		return blocked(r, users, err)
	}
	return d.delete(ctx, r, func() (*hcloud.Response, error) { return d.api.Firewall.Delete(ctx, firewall) })
}

// deleteNetwork looks again first, since Hetzner would detach a stranger's server rather than refuse.
func (d *driver) deleteNetwork(ctx context.Context, was *hcloud.Network) error {
	r := d.network(was)
	network, err := call(ctx, "read "+r.String(), func() (*hcloud.Network, *hcloud.Response, error) { return d.api.Network.GetByID(ctx, r.id) })
	if err != nil || network == nil {
		return err
	}
	var servers []int64
	for _, server := range network.Servers {
		servers = append(servers, server.ID)
	}
	users, err := d.strangers(ctx, servers)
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

// strangers names those of the servers that remain now that the cluster's are gone, and waits for any that are going.
func (d *driver) strangers(ctx context.Context, ids []int64) (names []string, _ error) {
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
	return fail.Failed.Errorf("%s is still used by %s, which slipway did not make", r, listed(users)).Then("delete or detach that, then run destroy again")
}
