package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
)

const targetsStep = infra.BalancerStep + "/targets"

// planTargets follows the machines' steps, since a server must be on the network before it can be a target.
func (d *driver) planTargets(p *draft) {
	var have, want []string
	var wrong []*hcloud.Server
	var missing []*cloud.Machine
	for _, target := range serverTargets(d.seen.balancer) {
		server := target.Server.Server
		m := find(p.Machines, func(m *cloud.Machine) bool { return m.Server != nil && m.Server.ID == idText(server.ID) })
		switch name := d.seen.serverName(server.ID); {
		case m == nil || !m.ControlPlane:
			have = append(have, name)
			wrong = append(wrong, server)
		case toBeMade(m): // Hetzner drops the target with the server, and its successor needs a new one
		case !target.UsePrivateIP:
			have = append(have, name+" by its public address")
			wrong = append(wrong, server)
		default: // one that is leaving stays until Remove
			have = append(have, d.Name(m.Slot))
			want = append(want, d.Name(m.Slot))
		}
	}
	var after []string
	for _, m := range p.Balancer.Targets {
		if !slices.Contains(want, d.Name(m.Slot)) && !leaving(m) && m.WillExist() {
			want = append(want, d.Name(m.Slot))
			missing = append(missing, m)
			after = append(after, m.ReadyAfter...)
		}
	}
	subject := "targets of load balancer " + d.balancerName()
	p.steps.Targets = cloud.Repair(targetsStep, subject, cloud.LineChanges(subject, have, want), func(ctx context.Context) error {
		id := d.ids.Get(ref{balancerKind, d.balancerName()})
		for _, server := range wrong {
			if err := d.removeTarget(ctx, id, server); err != nil {
				return err
			}
		}
		for _, m := range missing {
			if err := d.addTarget(ctx, id, m); err != nil {
				return err
			}
		}
		return nil
	}, after...)
}

func serverTargets(b *hcloud.LoadBalancer) (targets []hcloud.LoadBalancerTarget) {
	if b == nil {
		return nil
	}
	for _, target := range b.Targets {
		if target.Type == hcloud.LoadBalancerTargetTypeServer {
			targets = append(targets, target)
		}
	}
	return targets
}

func hasTarget(b *hcloud.LoadBalancer, server int64) bool {
	return slices.ContainsFunc(serverTargets(b), func(t hcloud.LoadBalancerTarget) bool { return t.Server.Server.ID == server })
}

func (d *driver) addTarget(ctx context.Context, balancer int64, m *cloud.Machine) error {
	server := d.seen.serverOf(m)
	if made := d.ids.Get(ref{serverKind, d.Name(m.Slot)}); made != 0 {
		server = &hcloud.Server{ID: made}
	} else if server == nil {
		return nil // it was not made after all
	}
	return d.act(ctx, "add "+d.Name(m.Slot)+" to the load balancer", func() ([]*hcloud.Action, error) {
		options := hcloud.LoadBalancerAddServerTargetOpts{Server: server, UsePrivateIP: new(true)}
		return one(d.api.LoadBalancer.AddServerTarget(ctx, &hcloud.LoadBalancer{ID: balancer}, options))
	}, hcloud.ErrorCodeTargetAlreadyDefined)
}

func (d *driver) removeTarget(ctx context.Context, balancer int64, server *hcloud.Server) error {
	return d.act(ctx, "take "+d.seen.serverName(server.ID)+" out of the load balancer", func() ([]*hcloud.Action, error) {
		b, _, err := d.api.LoadBalancer.GetByID(ctx, balancer)
		if err != nil || !hasTarget(b, server.ID) {
			return nil, err
		}
		return one(d.api.LoadBalancer.RemoveServerTarget(ctx, b, server))
	}, hcloud.ErrorCodeNotFound)
}
