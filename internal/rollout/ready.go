package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// A service that starts with nothing to roll back to is not watched by its own step, so that others need not wait.
// AwaitReady checks instead that all have stayed up.

const (
	// watchDivisor bounds the watch of a new cluster: it lasts at most the oldest daemon's age divided by this.
	watchDivisor = 15
	// crashCheckPause spaces out the looks for a crash loop while the cluster is not ready.
	crashCheckPause = 15 * time.Second
)

// AwaitReady implements reconcile.Runner.
func (s *Stage) AwaitReady(ctx context.Context) error {
	if err := s.WithAPI(ctx, "the cluster to be ready", s.unlessCrashing(s.ready)); err != nil {
		return err
	}
	err := s.WithAPI(ctx, "the API endpoint", func(ctx context.Context, server remote.Server) error {
		return health.Endpoint(ctx, s.Remote, s.t.Snapshot, s.Store.Read(), server.ControlPlane)
	})
	if err != nil {
		return err
	}
	if err := s.awaitSteady(ctx); err != nil {
		return err
	}
	if err := s.checkEtcdNotFull(ctx); err != nil {
		return err
	}
	if s.t.FinishesDrains() {
		if err := s.finishDrains(ctx); err != nil {
			return err
		}
	}
	if err := s.markCaughtUp(ctx); err != nil {
		return err
	}
	if s.t.Stage.Partial || !s.Store.Read().AwaitsReady() {
		return nil
	}
	return s.Store.Update(ctx, (*record.State).MarkReady)
}

// ready checks the Nodes, the kubelets that have restarted, and the distribution's own workloads.
func (s *Stage) ready(ctx context.Context, server remote.Server) error {
	live, err := server.Nodes(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, n := range s.t.Staying() {
		if n.RunsPods() {
			failures = append(failures, fail.About(n.Name, s.Spec.NodeReady(live[n.Name])))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if err := s.kubeletsReport(ctx, server); err != nil {
		return err
	}
	if s.Spec.Config.Network.CNI == config.CNINone {
		// The user brings the pod network later, and until then no pod can run.
		return nil
	}
	for _, m := range s.t.Manifests {
		failures = append(failures, RolledOut(ctx, server, m))
	}
	return errors.Join(failures...)
}

// kubeletsReport checks each kubelet that the stage has started, in a cluster whose Nodes may have been Ready before.
func (s *Stage) kubeletsReport(ctx context.Context, api remote.API) error {
	if !s.t.Before.HoldsData() && s.t.Stage.Restore == nil {
		return nil
	}
	return wait.All(s.t.Work, func(w *model.Work) error {
		if !w.Changes(distro.Kubelet) {
			return nil
		}
		return fail.About(w.Name, health.KubeletReports(ctx, s.Remote, s.Spec, api, w.Node))
	})
}

// unlessCrashing ends a wait early if a service keeps exiting, or etcd is full.
func (s *Stage) unlessCrashing(ready func(context.Context, remote.Server) error) func(context.Context, remote.Server) error {
	nextCheck := time.Now().Add(crashCheckPause)
	return func(ctx context.Context, server remote.Server) error {
		unready := ready(ctx, server)
		if unready == nil || time.Now().Before(nextCheck) {
			return unready
		}
		if err := cmp.Or(s.crashLoops(ctx), s.checkEtcdNotFull(ctx)); err != nil {
			return wait.Permanent(err)
		}
		nextCheck = time.Now().Add(crashCheckPause)
		return unready
	}
}

// crashLoops returns the failures of services that keep exiting, which would keep the cluster from ever being ready.
func (s *Stage) crashLoops(ctx context.Context) error {
	return wait.All(s.t.Staying(), func(n *model.Node) error {
		// A machine that cannot be read shows none.
		processes, _ := node.ReadProcesses(ctx, s.Remote.Host(n.Name), n.Services...)
		// Only a service that has exited twice is watched, so that one late exit of a leader ends no run.
		maps.DeleteFunc(processes, func(_ string, process node.Process) bool { return process.Restarts < 2 || !process.Running() })
		crashing := s.installer(n.Name).Crashing(ctx, n.Services, processes)
		var failures []error
		for _, name := range slices.Sorted(maps.Keys(crashing)) {
			failures = append(failures, crashing[name])
		}
		return fail.About(n.Name, errors.Join(failures...))
	})
}

// awaitSteady waits until every service has stayed up for a while, and fails on one that keeps exiting.
func (s *Stage) awaitSteady(ctx context.Context) error {
	minAge := node.WatchTime
	if !s.t.Before.HoldsData() {
		if err := s.watchNewCluster(ctx); err != nil {
			return err
		}
		minAge = 0
	}
	nodes := s.t.Staying()
	processes, failures := wait.Map(nodes, func(n *model.Node) (node.Processes, error) {
		processes, err := s.installer(n.Name).AwaitSteady(ctx, n.Services, minAge)
		return processes, fail.About(n.Name, err)
	})
	if err := errors.Join(failures...); err != nil {
		return err
	}
	server, err := s.Remote.AwaitAPI(ctx, s.apiServers)
	if err != nil {
		return err
	}
	return health.LeadersStayUp(ctx, s.Spec.Config, server, nodes, processes)
}

// watchNewCluster lets the first instance of each daemon reach node.WatchTime, as far as watchDivisor allows.
// Most have by now, and the later instances have the same settings.
func (s *Stage) watchNewCluster(ctx context.Context) error {
	// A machine that cannot be read now is reported by the check that follows.
	all, _ := wait.Map(s.t.Staying(), func(n *model.Node) (node.Processes, error) {
		return node.ReadProcesses(ctx, s.Remote.Host(n.Name), n.Services...)
	})
	oldest := map[string]time.Duration{}
	for _, processes := range all {
		for name, process := range processes {
			if process.Running() {
				oldest[name] = max(oldest[name], process.Age)
			}
		}
	}
	if len(oldest) == 0 {
		return nil
	}
	ages := slices.Collect(maps.Values(oldest))
	return wait.Sleep(ctx, min(node.WatchTime-slices.Min(ages), slices.Max(ages)/watchDivisor))
}
