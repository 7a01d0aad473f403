package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func (d *driver) Update(m *cloud.Machine) ([]plan.Change, func(context.Context) error) {
	server := d.seen.serverOf(m)
	if server == nil {
		return nil, nil
	}
	r := d.server(server)
	changes := cloud.LabelChanges(r.String(), r.labels, d.serverLabels(m))
	note := func(detail string) {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: r.String(), Detail: detail})
	}
	missing, outdated := d.firewallDrift(m, server)
	if missing {
		note("apply firewall " + d.Name(m.Firewall))
	}
	for _, firewall := range outdated {
		note("take off firewall " + firewall.Name)
	}
	if !addressOn(server, d.seen.networkID()).IsValid() {
		note("attach to the network at " + m.Address.String())
	}
	return changes, func(ctx context.Context) error {
		_, err := d.Launch(ctx, m, nil)
		return err
	}
}

// firewallDrift leaves the user's own firewalls alone. Hetzner refuses any for a server with no public address.
func (d *driver) firewallDrift(m *cloud.Machine, server *hcloud.Server) (missing bool, outdated []*hcloud.Firewall) {
	if leaving(m) || server.PublicNet.IPv4.IsUnspecified() && server.PublicNet.IPv6.IsUnspecified() {
		return false, nil
	}
	missing = true
	for _, firewall := range d.seen.firewalls {
		applied := slices.ContainsFunc(server.PublicNet.Firewalls, func(f *hcloud.ServerFirewallStatus) bool {
			return f.Firewall.ID == firewall.ID
		})
		switch {
		case !applied || !d.owns(firewall.Labels):
		case firewall.Name == d.Name(m.Firewall):
			missing = false
		default:
			outdated = append(outdated, firewall)
		}
	}
	return missing, outdated
}

// updateFirewalls applies before it takes off, so that the server is never without one.
func (d *driver) updateFirewalls(ctx context.Context, m *cloud.Machine, server *hcloud.Server) error {
	target := []hcloud.FirewallResource{
		{Type: hcloud.FirewallResourceTypeServer, Server: &hcloud.FirewallResourceServer{ID: server.ID}},
	}
	missing, outdated := d.firewallDrift(m, server)
	if name := d.Name(m.Firewall); missing {
		if err := d.act(ctx, "apply firewall "+name+" to "+server.Name, func() ([]*hcloud.Action, error) {
			return bare(d.api.Firewall.ApplyResources(ctx, &hcloud.Firewall{ID: d.ids.Get(ref{firewallKind, name})}, target))
		}, hcloud.ErrorCodeFirewallAlreadyApplied); err != nil {
			return err
		}
	}
	for _, firewall := range outdated {
		if err := d.act(ctx, "take firewall "+firewall.Name+" off "+server.Name, func() ([]*hcloud.Action, error) {
			return bare(d.api.Firewall.RemoveResources(ctx, firewall, target))
		}, hcloud.ErrorCodeFirewallResourceNotFound, "firewall_already_removed"); err != nil {
			return err
		}
	}
	return nil
}
