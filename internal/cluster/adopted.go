package cluster

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/remote"
)

// joinedRecord is what a worker that joined by itself published, pinned when it was adopted.
type joinedRecord struct {
	Pool    string `json:"pool"`
	Address string `json:"address"`
	HostKey string `json:"hostKey"`
}

// adoptee is such a worker. No provider knows of it, so it is reached through a control plane.
type adoptee struct{ joinedRecord }

// routeAccess says how the machines are reached now. The candidates are workers that may be adopted.
func (c *Cluster) routeAccess(candidates map[string]joinedRecord) {
	workers := map[string]remote.Worker{}
	for name, worker := range c.adopted {
		workers[name] = remote.Worker{Address: worker.Address, HostKey: worker.HostKey}
	}
	for name, worker := range candidates {
		workers[name] = remote.Worker{Address: worker.Address, HostKey: worker.HostKey}
	}
	c.access.Route(remote.Routes{Conn: c.machineConn, SelfJoined: workers, Gateways: c.gateways})
}

func (c *Cluster) observeProvided(ctx context.Context, keep ...string) (*infra.Layout, error) {
	layout, err := c.observeMachines(ctx, keep...)
	if err == nil {
		c.gateways = c.runningControlPlanes(layout)
		c.routeAccess(nil)
	}
	return layout, err
}

// observe is the provider's layout, with the adopted workers.
func (c *Cluster) observe(ctx context.Context) (*infra.Layout, error) {
	layout, err := c.observeProvided(ctx)
	if err != nil {
		return nil, err
	}
	return c.withAdopted(layout), nil
}

// withAdopted leaves out a worker whose pool has gone or whose name the file has taken, which refuseUnsafeEdits reports.
func (c *Cluster) withAdopted(layout *infra.Layout) *infra.Layout {
	whole := *layout
	whole.Nodes, whole.Machines = slices.Clone(layout.Nodes), writable(layout.Machines)
	for _, name := range slices.Sorted(maps.Keys(c.adopted)) {
		address := c.adopted[name].Address
		pool, err := c.workerPool(c.adopted[name].Pool)
		if _, taken := layout.Machines[name]; err != nil || taken {
			continue
		}
		whole.Nodes = append(whole.Nodes, config.Node{Name: name, Pool: pool})
		whole.Machines[name] = infra.Machine{
			Status: infra.Running, Address: address, PrivateAddress: address, BehindBastion: true, Expected: host.Typical("amd64", address),
		}
	}
	return &whole
}

// identities returns every machine's, the adopted workers' included.
func (r *record) identities() map[string]infra.Identity {
	all := writable(r.Infra.Machines)
	for name, n := range r.Nodes {
		if joined := n.Joined; joined != (joinedRecord{}) {
			all[name] = infra.Identity{HostKey: joined.HostKey, Address: joined.Address, PrivateAddress: joined.Address}
		}
	}
	return all
}
