package hetzner

import (
	"context"
	"maps"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

// The kinds of resource, as the plan names them.
const (
	serverKind   = "server"
	networkKind  = "network"
	firewallKind = "firewall"
	groupKind    = "placement group"
	keyKind      = "SSH key"
	balancerKind = "load balancer"
)

type labels = map[string]string

// resource is what every kind has in common.
type resource struct {
	kind, name string
	id         int64
	labels     labels
	setLabels  func(context.Context, labels) error
}

func (r resource) String() string { return r.kind + " " + r.name }

func only[T any](_ T, _ *hcloud.Response, err error) error { return err }

func (d *driver) server(s *hcloud.Server) resource {
	return resource{serverKind, s.Name, s.ID, s.Labels, func(ctx context.Context, l labels) error {
		return only(d.api.Server.Update(ctx, s, hcloud.ServerUpdateOpts{Labels: l}))
	}}
}

func (d *driver) network(n *hcloud.Network) resource {
	return resource{networkKind, n.Name, n.ID, n.Labels, func(ctx context.Context, l labels) error {
		return only(d.api.Network.Update(ctx, n, hcloud.NetworkUpdateOpts{Labels: l}))
	}}
}

func (d *driver) firewall(f *hcloud.Firewall) resource {
	return resource{firewallKind, f.Name, f.ID, f.Labels, func(ctx context.Context, l labels) error {
		return only(d.api.Firewall.Update(ctx, f, hcloud.FirewallUpdateOpts{Labels: l}))
	}}
}

func (d *driver) group(g *hcloud.PlacementGroup) resource {
	return resource{groupKind, g.Name, g.ID, g.Labels, func(ctx context.Context, l labels) error {
		return only(d.api.PlacementGroup.Update(ctx, g, hcloud.PlacementGroupUpdateOpts{Labels: l}))
	}}
}

func (d *driver) key(k *hcloud.SSHKey) resource {
	return resource{keyKind, k.Name, k.ID, k.Labels, func(ctx context.Context, l labels) error {
		return only(d.api.SSHKey.Update(ctx, k, hcloud.SSHKeyUpdateOpts{Labels: l}))
	}}
}

func (d *driver) balancer(b *hcloud.LoadBalancer) resource {
	return resource{balancerKind, b.Name, b.ID, b.Labels, func(ctx context.Context, l labels) error {
		return only(d.api.LoadBalancer.Update(ctx, b, hcloud.LoadBalancerUpdateOpts{Labels: l}))
	}}
}

func (d *driver) owns(l labels) bool { return d.UID != "" && l[cloud.UIDLabel] == d.UID }

func (d *driver) labels() labels { return d.Labels(d.file.Labels) }

// relabel keeps the labels that others have set, which Hetzner's update would drop.
func (r resource) relabel(ctx context.Context, want labels) error {
	merged := labels{}
	maps.Copy(merged, r.labels)
	maps.Copy(merged, want)
	if maps.Equal(merged, r.labels) {
		return nil
	}
	_, err := cloud.Retry(ctx, transient, func() (struct{}, error) { return struct{}{}, r.setLabels(ctx, merged) })
	return explain("label "+r.String(), err)
}

// labelStep repairs a resource that has nothing else to repair.
func (d *driver) labelStep(id string, r resource) []plan.Step {
	return cloud.Repair(id, r.String(), cloud.LabelChanges(r.String(), r.labels, d.labels()), func(ctx context.Context) error {
		return r.relabel(ctx, d.labels())
	})
}

// named finds the cluster's own resource of that name, and refuses someone else's.
func named[T any](d *driver, all []*T, describe func(*T) resource, name string) (*T, error) {
	for _, candidate := range all {
		if r := describe(candidate); r.name == name && d.owns(r.labels) {
			return candidate, nil
		} else if r.name == name {
			return nil, fail.Refused.Errorf("the project has a %s that is not this cluster's", r).
				Then("rename or delete it, or give the cluster another name")
		}
	}
	return nil, nil
}

// create makes a resource at most once, and notes its ID.
func create[T any](ctx context.Context, d *driver, kind, name string, describe func(*T) resource,
	byName func(context.Context, string) (*T, *hcloud.Response, error), send func() (*T, error),
) (*T, error) {
	made, err := cloud.Once(ctx, transient, func() (*T, error) {
		found, err := bare(byName(ctx, name))
		if found == nil || !d.owns(describe(found).labels) {
			return nil, err
		}
		return found, nil
	}, send)
	if err != nil {
		return nil, explain("create "+kind+" "+name, err)
	}
	d.ids.Set(ref{kind, name}, describe(made).id)
	return made, nil
}

// ref names a resource.
type ref struct{ kind, name string }
