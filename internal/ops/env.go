// Package ops holds what slipway's commands share. Package apply and the packages below this one have a command family each.
package ops

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"slipway/internal/addon"
	"slipway/internal/addon/catalog"
	"slipway/internal/attach"
	"slipway/internal/backup"
	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/replica"
	"slipway/internal/rollout"
	"slipway/internal/supply"
)

// Env holds the parts of one opened cluster. Package cluster puts them together.
type Env struct {
	Config *config.Cluster
	Spec   *model.Spec
	Store  *record.Store
	Supply *supply.Supply
	Copies *replica.Copies
	Addons *catalog.Catalog
	Log    *slog.Logger
	Now    func() time.Time
	// SkipUnreachable is set if the command may go on without nodes that do not answer.
	SkipUnreachable bool

	// Provider and Remote are nil for a cluster that slipway only attaches to, and Attached is nil for any other.
	Provider infra.Provider
	Remote   *remote.Cluster
	Attached *attach.Cluster

	// Rewire puts the parts together again from the state as it is now, and logs in with that private key from then on.
	Rewire func(loginKey string) error
}

// Observer returns an observer of the cluster.
func (e *Env) Observer() *observe.Observer {
	return &observe.Observer{
		Spec: e.Spec, Store: e.Store, Provider: e.Provider, Remote: e.Remote, Supply: e.Supply, Copies: e.Copies, Log: e.Log, Now: e.Now,
		SkipUnreachable: e.SkipUnreachable,
	}
}

// NewRunner returns a runner for one plan.
func (e *Env) NewRunner() *rollout.Runner {
	return &rollout.Runner{
		Spec: e.Spec, Store: e.Store, Remote: e.Remote, Supply: e.Supply, Copies: e.Copies, Backups: e.Backups(), Log: e.Log, Now: e.Now,
	}
}

// Backups returns the taker of the cluster's backups.
func (e *Env) Backups() *backup.Taker {
	return &backup.Taker{Config: e.Config, Store: e.Store, Access: e.Remote, Log: e.Log, Now: e.Now}
}

// Connect makes the provider's recorded machines reachable, for a command that observes nothing.
// After an observation it does nothing, since that knows better where they are.
func (e *Env) Connect(ctx context.Context) error {
	if e.Attached != nil || e.Remote.Routed() {
		return nil
	}
	connector, err := e.Provider.Attach(ctx)
	if err == nil {
		e.Remote.Route(observe.Routes(connector, e.Store.Read().SelfJoined(), nil))
	}
	return err
}

// CheckCopies fails if the state is out of date, or if none of the cluster's copies could be compared with it.
func (e *Env) CheckCopies(ctx context.Context) error {
	if err := e.Connect(ctx); err != nil {
		return err
	}
	return e.Copies.CheckCurrent(ctx)
}

// HangUp ends every connection. Each dials again on its next use.
func (e *Env) HangUp() {
	if e.Provider != nil {
		e.Remote.Close()
		e.Provider.Close()
	}
}

// Sketch returns an inventory made from the file and the state alone. It contacts nothing.
func (e *Env) Sketch() *model.Inventory {
	st := e.Store.Read()
	return &model.Inventory{
		State: st, New: !e.Store.Exists(), Now: e.Now(), Provided: e.Provider.Sketch(st.Infra), SelfJoined: st.SelfJoined(),
	}
}

// Endpoint is where users reach the API.
func (e *Env) Endpoint() model.Endpoint {
	st := e.Store.Read()
	return e.Spec.UsersEndpoint(st, e.Provider.Sketch(st.Infra))
}

// CurrentAPI waits for any recorded control plane. It goes by the state, since earlier steps may have replaced them all.
func (e *Env) CurrentAPI(ctx context.Context) (*kube.Client, error) {
	st := e.Store.Read()
	staying := slices.DeleteFunc(st.With(config.ControlPlane), func(name string) bool { return st.Nodes[name].HalfRemoved })
	server, err := e.Remote.AwaitAPI(ctx, staying)
	if err != nil {
		return nil, err
	}
	return server.Kube(), nil
}

// AddonTarget returns where add-ons go. api is nil if the API server is unreachable.
func (e *Env) AddonTarget(api remote.API) addon.Target {
	target := e.Addons.Target(nil, e.CurrentAPI)
	target.Empty = !e.Store.Read().HoldsData()
	if api != nil && !target.Empty {
		target.API = api.Kube()
	}
	return target
}
