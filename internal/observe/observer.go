// Package observe reads a cluster into the values of package model. It changes nothing.
//
// It looks twice. Inventory and Survey find out which machines and Nodes exist, and that decides the stages.
// Snapshot then reads each node, because which files to read depends on what the first stage wants there.
package observe

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"slipway/internal/addon/helmjob"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/replica"
	"slipway/internal/supply"
	"slipway/internal/wait"
)

// apiLimit keeps a broken API from holding up the plan that repairs it.
const apiLimit = 10 * time.Second

// Observer reads one cluster.
type Observer struct {
	Spec     *model.Spec
	Store    *record.Store
	Provider infra.Provider
	Remote   *remote.Cluster
	Supply   *supply.Supply
	Copies   *replica.Copies
	Log      *slog.Logger
	Now      func() time.Time
	// SkipUnreachable is set if the command may go on without nodes that do not answer.
	SkipUnreachable bool
}

// Query says how the cluster is to be seen. The zero value takes it as it is.
type Query struct {
	// State, if set, takes the place of the saved one.
	State *record.State
	// Keep names nodes that stay on their recorded machines, even where the file has given the name to another host.
	Keep []string
	// Waiting names nodes that are kept likewise, and that a later plan removes. They keep their recorded roles until then.
	Waiting []string
	// Adjust, if set, edits the provider's layout.
	Adjust func(*infra.Layout) error
	// ReviewWorkers adopts the workers that have joined by themselves, and drops those that have gone.
	ReviewWorkers bool
}

// Look is an inventory, with the provider's observation that it rests on.
type Look struct {
	*model.Inventory
	Provider infra.Observation
}

// Machines returns an inventory from the provider alone, without the API, and routes later connections by it.
func (o *Observer) Machines(ctx context.Context, q Query) (Look, error) {
	st := cmp.Or(q.State, o.Store.Read())
	observation, err := o.Provider.Observe(ctx, infra.Query{Record: st.Infra, Keep: slices.Concat(q.Keep, q.Waiting)})
	if err != nil {
		return Look{}, err
	}
	layout := observation.Layout()
	for i, n := range layout.Nodes {
		if slices.Contains(q.Waiting, n.Name) {
			machine := layout.Machines[n.Name]
			machine.Outdated = ""
			layout.Machines[n.Name] = machine
			layout.Nodes[i] = st.AsRecorded(n.Name)
		}
	}
	if q.Adjust != nil {
		if err := q.Adjust(layout); err != nil {
			return Look{}, err
		}
	}
	look := Look{Provider: observation, Inventory: &model.Inventory{
		State: st, New: !o.Store.Exists(), Now: o.Now(), Provided: layout, SelfJoined: st.SelfJoined(), Waiting: q.Waiting,
	}}
	o.Route(look)
	return look, nil
}

// Inventory lists the provider's machines, and then the API's Nodes.
func (o *Observer) Inventory(ctx context.Context, q Query) (Look, error) {
	look, err := o.Machines(ctx, q)
	if err != nil || !look.State.Created() {
		return look, err
	}
	look.APIError = o.askAPI(ctx, look.Inventory)
	if q.ReviewWorkers && look.APIError == nil {
		o.reviewWorkers(ctx, look)
	}
	return look, nil
}

// Route tells Remote how to reach each machine of the look.
func (o *Observer) Route(look Look) {
	o.Remote.Route(Routes(look.Provider, look.SelfJoined, look.RunningControlPlanes()))
}

// Routes returns the routes to all machines: through the provider for its own, and through the gateways for self-joined workers.
func Routes(provider infra.Connector, selfJoined map[string]record.SelfJoined, gateways []string) remote.Routes {
	routes := remote.Routes{Conn: provider.Conn, SelfJoined: map[string]remote.Worker{}, Gateways: gateways}
	for name, worker := range selfJoined {
		routes.SelfJoined[name] = remote.Worker{Address: worker.Address, HostKey: worker.HostKey}
	}
	return routes
}

// askAPI finds an API server that answers, and lists the Nodes.
func (o *Observer) askAPI(ctx context.Context, inv *model.Inventory) error {
	ctx, cancel := context.WithTimeout(ctx, wait.Stretched(ctx, apiLimit))
	defer cancel()
	server, err := o.Remote.ReadyAPI(ctx, inv.RunningControlPlanes())
	if err != nil {
		return err
	}
	nodes, err := server.Nodes(ctx)
	if err != nil {
		return err
	}
	inv.APIServer = server.ControlPlane
	inv.APINodes = nodes

	// Only the charts can tell which ingress controller a cluster has that recorded none. A failure leaves that to a later run.
	if o.Spec.Distro.Charts().HasIngress() && o.Spec.Ingress(inv.State, inv.State.Versions, nil) == "" {
		inv.Charts, err = server.Names(ctx, helmjob.ChartKind)
		if err != nil {
			o.Log.Debug("the ingress controller is not known", "cause", err)
		}
	}
	return nil
}

// API returns the server that answered for the inventory, or why none did.
func (o *Observer) API(inv *model.Inventory) (remote.API, error) {
	if inv.APIServer == "" {
		return nil, cmp.Or(inv.APIError, errors.New("no API server is ready"))
	}
	return o.Remote.API(inv.APIServer)
}
