package hetzner

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

// releaseLimit is how long a deleted server may go on counting as a user of its firewall, group or network.
const releaseLimit = 2 * time.Minute

func (d *driver) Remove(ctx context.Context, m *cloud.Machine) error {
	server := d.seen.serverOf(m)
	if server == nil {
		return d.awaitPredecessors(ctx, m)
	}
	if b := d.seen.balancer; hasTarget(b, server.ID) {
		if err := d.removeTarget(ctx, b.ID, server); err != nil {
			return err
		}
	}
	if err := d.markKeptAddress(ctx, server); err != nil {
		return err
	}
	if server.Status == hcloud.ServerStatusInitializing || server.Locked {
		// A create can take longer than the retries of a locked server last. If it fails, the server is still to go.
		if _, err := d.awaitIdle(ctx, server); err != nil {
			d.Log.Debug("deleting a server that did not settle", "server", server.Name, "error", err)
		}
	}
	if err := d.act(ctx, "delete server "+server.Name, func() ([]*hcloud.Action, error) {
		result, _, err := d.api.Server.DeleteWithResult(ctx, server)
		if err != nil {
			return nil, err
		}
		return []*hcloud.Action{result.Action}, nil
	}, hcloud.ErrorCodeNotFound); err != nil {
		return err
	}
	return awaitGone(ctx, d.server(server), d.api.Server.GetByID)
}

// markKeptAddress labels an IPv4 address whose auto-delete the user has turned off, so that destroy can list it.
func (d *driver) markKeptAddress(ctx context.Context, server *hcloud.Server) error {
	id := server.PublicNet.IPv4.ID
	if id == 0 {
		return nil
	}
	doing := "look after the address of server " + server.Name
	address, err := call(ctx, doing, func() (*hcloud.PrimaryIP, *hcloud.Response, error) {
		return d.api.PrimaryIP.GetByID(ctx, id)
	})
	if err != nil || address == nil || address.AutoDelete {
		return err
	}
	d.Log.Warn("auto-delete is off, so the address outlives its server and goes on costing money", "server", server.Name, "address", address.IP)
	marked := d.Labels(nil)
	maps.Copy(marked, address.Labels)
	_, err = call(ctx, doing, func() (*hcloud.PrimaryIP, *hcloud.Response, error) {
		return d.api.PrimaryIP.Update(ctx, address, hcloud.PrimaryIPUpdateOpts{Labels: &marked})
	})
	return err
}

func awaitGone[T any](ctx context.Context, r resource, byID func(context.Context, int64) (*T, *hcloud.Response, error)) error {
	return wait.Paced(ctx, r.String()+" to go", actionLimit, lookPause, func(ctx context.Context) error {
		found, err := call(ctx, "read "+r.String(), func() (*T, *hcloud.Response, error) { return byID(ctx, r.id) })
		if err != nil {
			return wait.Permanent(err)
		}
		if found != nil {
			return errors.New("it still exists")
		}
		return nil
	})
}

// delete is for the kinds that go at once, with no action.
func (d *driver) delete(ctx context.Context, r resource, request func() (*hcloud.Response, error)) error {
	return wait.Paced(ctx, r.String()+" to go", releaseLimit, lookPause, func(ctx context.Context) error {
		err := d.act(ctx, "delete "+r.String(), func() ([]*hcloud.Action, error) {
			_, err := request()
			return nil, err
		}, hcloud.ErrorCodeNotFound)
		if err != nil && !hcloud.IsError(err, hcloud.ErrorCodeResourceInUse) {
			return wait.Permanent(err)
		}
		return err
	})
}
