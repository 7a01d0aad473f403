package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"slipway/internal/health"
	"slipway/internal/host"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/plan"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// Snapshot reads all that a first stage is compared with: the nodes, what preflight judges, the health of the services
// that are to change, and the API's objects.
func (o *Observer) Snapshot(ctx context.Context, inv *model.Inventory, stage model.Stage) (*model.Snapshot, error) {
	ctx = host.WithReadLimit(ctx, host.ReadLimit)
	s, err := o.newSnapshot(ctx, inv, stage, wait.Stretched(ctx, remote.RunningLogin))
	if err != nil {
		return nil, err
	}
	s.StoreChanges = o.Store.PendingChanges()

	var reading wait.Group
	reading.Go(func() (err error) {
		s.API, err = o.readAPI(ctx, inv, s.Manifests)
		return err
	})
	o.readNodes(ctx, s)
	apiErr := reading.Wait()
	// Another cluster's copy says nothing about this state, and preflight refuses its host with better advice.
	isForeign := func(n *model.Node) bool { return n.Facts.Cluster != "" && n.Facts.Cluster != inv.State.UID }
	if err := o.compareCopies(slices.DeleteFunc(s.StateReplicas(), isForeign)); err != nil {
		return nil, err
	}

	o.readForPreflight(ctx, s, stage)
	if slices.ContainsFunc(s.Nodes, func(n *model.Node) bool { return n.Trouble != nil }) {
		// Preflight refuses the plan, and says more than anything else could.
		return s, context.Cause(ctx)
	}
	var asking wait.Group
	asking.Go(func() error {
		s.Etcd = o.etcdSpaceIn(ctx, s, stage)
		return nil
	})
	o.readHealth(ctx, s, stage)
	_ = asking.Wait()
	return s, cmp.Or(context.Cause(ctx), apiErr)
}

// readHealth finds the services that keep exiting, and probes those that the stage is to change.
func (o *Observer) readHealth(ctx context.Context, s *model.Snapshot, stage model.Stage) {
	eachUntroubled(s.Nodes, func(n *model.Node) error {
		if n.Seen == nil {
			return nil
		}
		n.Crashing = o.Remote.Installer(n.Name).Crashing(ctx, n.Services, n.Seen.Processes)
		n.Answers = map[string]bool{}
		for _, service := range model.ToProbe(s, stage, n) {
			n.Answers[service.Name] = health.Answers(ctx, o.Remote, o.Spec.Config, n, service)
		}
		return nil
	})
}

// readAPI reads the objects that the stage manages. It returns nil if no API server answered for the inventory.
func (o *Observer) readAPI(ctx context.Context, inv *model.Inventory, manifests []model.Manifest) (*model.API, error) {
	if inv.APIServer == "" {
		return nil, nil
	}
	api, err := o.API(inv)
	if err != nil {
		return nil, err
	}
	found := &model.API{Nodes: inv.APINodes}
	var reading wait.Group
	reading.Go(func() (err error) {
		found.Drift, err = drift(ctx, api, manifests)
		return err
	})
	reading.Go(func() (err error) {
		found.Tokens, err = api.Tokens(ctx)
		return err
	})
	reading.Go(func() (err error) {
		found.KuredChanges, found.KuredWarning, err = api.KuredPause(ctx, o.Spec.Config.Updates.RebootsPaused)
		return err
	})
	reading.Go(func() error {
		drained, err := api.Drained(ctx)
		found.UnfinishedDrains = err != nil || len(drained) > 0
		return nil
	})
	return found, reading.Wait()
}

// drift returns what differs in each manifest that slipway applies, by its name.
func drift(ctx context.Context, api remote.API, manifests []model.Manifest) (map[string][]plan.Change, error) {
	applied := slices.DeleteFunc(slices.Clone(manifests), func(m model.Manifest) bool { return m.Watched })
	found, failures := wait.Map(applied, func(m model.Manifest) ([]plan.Change, error) {
		changes, failures := wait.Map(m.Objects, func(object kubeobj.Object) ([]plan.Change, error) { return api.Drift(ctx, object) })
		return slices.Concat(changes...), errors.Join(failures...)
	})
	byName := map[string][]plan.Change{}
	for i, m := range applied {
		byName[m.Name] = found[i]
	}
	return byName, errors.Join(failures...)
}
