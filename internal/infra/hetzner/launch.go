package hetzner

import (
	"context"
	"fmt"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

// Launch creates the server stopped, attaches it and starts it, since only an attachment takes a fixed address.
// That is also the one way to create a server that has neither a public address nor a network.
func (d *driver) Launch(ctx context.Context, m *cloud.Machine, userData []byte) (_ cloud.Server, err error) {
	server := d.seen.serverOf(m)
	if server == nil {
		server, err = d.createServer(ctx, m, userData)
	} else {
		server, err = d.awaitIdle(ctx, server)
	}
	if err == nil {
		server, err = d.finish(ctx, m, server)
	}
	if err != nil {
		return cloud.Server{}, err
	}
	return d.toServer(server, d.clusterNetwork().ID), nil
}

func (d *driver) serverLabels(m *cloud.Machine) labels {
	all := d.labels()
	all[cloud.SlotLabel] = m.Slot
	return all
}

func (d *driver) createServer(ctx context.Context, m *cloud.Machine, userData []byte) (*hcloud.Server, error) {
	options, err := d.createOptions(m, userData)
	if err != nil {
		return nil, err
	}
	if err := d.awaitPredecessors(ctx, m); err != nil {
		return nil, err
	}
	var result hcloud.ServerCreateResult
	server, err := create(ctx, d, serverKind, options.Name, d.server, d.api.Server.GetByName, func() (_ *hcloud.Server, err error) {
		result, _, err = d.api.Server.Create(ctx, options)
		return result.Server, err
	})
	if err != nil {
		return nil, err
	}
	if result.Server == nil { // the reply was lost, and the actions with it
		return d.awaitIdle(ctx, server)
	}
	return server, d.await(ctx, "create server "+server.Name, append(result.NextActions, result.Action)...)
}

// createOptions leaves the public addresses to Hetzner, which then deletes them with the server.
func (d *driver) createOptions(m *cloud.Machine, userData []byte) (hcloud.ServerCreateOpts, error) {
	image, err := strconv.ParseInt(m.Boot.ID, 10, 64)
	if err != nil {
		return hcloud.ServerCreateOpts{}, fmt.Errorf("no image was chosen for %s: %w", m.Node, err)
	}
	options := hcloud.ServerCreateOpts{
		Name: d.Name(m.Slot), Labels: d.serverLabels(m), UserData: string(userData), StartAfterCreate: new(false),
		ServerType: &hcloud.ServerType{Name: m.Type}, Image: &hcloud.Image{ID: image}, Location: &hcloud.Location{Name: m.Location},
		PublicNet: &hcloud.ServerCreatePublicNet{EnableIPv4: !m.Private, EnableIPv6: !m.Private && *d.file.PublicNet.IPv6},
	}
	for _, name := range d.keyNames {
		options.SSHKeys = append(options.SSHKeys, &hcloud.SSHKey{ID: d.ids.Get(ref{keyKind, name})})
	}
	if !m.Private {
		options.Firewalls = []*hcloud.ServerCreateFirewall{
			{Firewall: hcloud.Firewall{ID: d.ids.Get(ref{firewallKind, d.Name(m.Firewall)})}},
		}
	}
	if m.Group != "" {
		options.PlacementGroup = &hcloud.PlacementGroup{ID: d.ids.Get(ref{groupKind, d.Name(m.Group)})}
	}
	return options, nil
}

// awaitPredecessors waits for servers that were being deleted, and still hold the machine's name or address.
func (d *driver) awaitPredecessors(ctx context.Context, m *cloud.Machine) error {
	for _, s := range d.seen.servers {
		if s.Status == hcloud.ServerStatusDeleting &&
			(s.Name == d.Name(m.Slot) || m.Address.IsValid() && addressOn(s, d.seen.networkID()) == m.Address) {
			if err := awaitGone(ctx, d.server(s), d.api.Server.GetByID); err != nil {
				return err
			}
		}
	}
	return nil
}

// finish takes a server from any point of a launch to its end. The firewall is in place before it starts.
func (d *driver) finish(ctx context.Context, m *cloud.Machine, server *hcloud.Server) (*hcloud.Server, error) {
	network := d.clusterNetwork()
	err := d.server(server).relabel(ctx, d.serverLabels(m))
	if err == nil && m.Server != nil {
		err = d.updateFirewalls(ctx, m, server)
	}
	if err == nil && server.PrivateNetFor(network) == nil {
		err = d.attach(ctx, fmt.Sprintf("attach server %s to the network at %s", server.Name, m.Address), func() ([]*hcloud.Action, error) {
			return one(d.api.Server.AttachToNetwork(ctx, server, hcloud.ServerAttachToNetworkOpts{
				Network: network, IP: m.Address.AsSlice(),
			}))
		}, hcloud.ErrorCodeServerAlreadyAttached)
	}
	if err == nil && server.Status != hcloud.ServerStatusRunning {
		err = d.act(ctx, "start server "+server.Name, func() ([]*hcloud.Action, error) {
			return one(d.api.Server.Poweron(ctx, server))
		})
	}
	if err != nil {
		return nil, err
	}
	if server, err = d.awaitIdle(ctx, server); err != nil {
		return nil, err
	}
	if address := addressOn(server, network.ID); address != m.Address {
		return nil, fail.Failed.Errorf("server %s is not on the network at %s", server.Name, m.Address).
			Then("detach it from the network in Hetzner's console if it is on it, then run the command again")
	}
	if server.Status != hcloud.ServerStatusRunning {
		return nil, fail.Failed.Errorf("server %s is %s after being started", server.Name, server.Status).
			Then("look at it in Hetzner's console, then run the command again")
	}
	return server, nil
}

// awaitIdle returns the server once it is running or off. It waits on the server's actions, which share one poll.
func (d *driver) awaitIdle(ctx context.Context, was *hcloud.Server) (server *hcloud.Server, _ error) {
	doing := "read server " + was.Name
	err := wait.Paced(ctx, "server "+was.Name, actionLimit, lookPause, func(ctx context.Context) (err error) {
		server, err = call(ctx, doing, func() (*hcloud.Server, *hcloud.Response, error) {
			return d.api.Server.GetByID(ctx, was.ID)
		})
		switch {
		case err != nil:
			return wait.Permanent(err)
		case server == nil:
			return wait.Permanent(fail.Failed.Errorf("it has been deleted").Then("run the command again"))
		case !server.Locked && (server.Status == hcloud.ServerStatusRunning || server.Status == hcloud.ServerStatusOff):
			return nil
		}
		running, err := list(ctx, "the actions of server "+was.Name, func(ctx context.Context) ([]*hcloud.Action, error) {
			return d.api.Server.Action.AllFor(ctx, server, hcloud.ActionListOpts{
				Status: []hcloud.ActionStatus{hcloud.ActionStatusRunning},
			})
		})
		if err == nil {
			err = d.await(ctx, doing, running...)
		}
		if err != nil {
			return wait.Permanent(err)
		}
		return fmt.Errorf("it is %s and busy", server.Status)
	})
	return server, err
}
