package rollout

import (
	"context"
	"errors"
	"time"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/kube"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const (
	// electionLimit is twice the time that a dead leader's lease lasts by default.
	electionLimit = 30 * time.Second
	// workloadsPause spaces the looks at evicted workloads, each of which lists the pods of their namespaces.
	workloadsPause = 500 * time.Millisecond
)

// Drain implements reconcile.Runner. It starts once what earlier drains evicted is ready again.
func (r *Runner) Drain(ctx context.Context, controlPlanes []string, name string, peers []string) error {
	r.awaitControllers(ctx, controlPlanes)
	err := r.awaitWorkloads(ctx, controlPlanes, func(ctx context.Context, api remote.API) error { return api.MayDrain(ctx, name, peers) })
	if err != nil {
		return err
	}
	r.warnOfImmovablePods(ctx, controlPlanes, name)
	return wait.Until(ctx, "the pods to leave "+name, r.Spec.Config.Updates.DrainTimeout.Duration, func(ctx context.Context) error {
		server, err := r.Remote.ReadyAPI(ctx, controlPlanes)
		if err != nil {
			return err
		}
		err = server.Drain(ctx, name, peers...)
		if errors.Is(err, kube.ErrUnmanaged) {
			return wait.Permanent(fail.Failed.Errorf("%w", err).Then("move or delete each such pod yourself, then run the command again"))
		}
		return err
	})
}

// awaitControllers holds a drain back while the controller managers choose a leader, as they do after a restart.
// Until then Services go on sending to evicted pods. A cluster without one must still be able to lose a node.
func (r *Runner) awaitControllers(ctx context.Context, controlPlanes []string) {
	// A leader shows itself by renewing its lease, so no clocks are compared.
	var first time.Time
	err := wait.Until(ctx, "a controller manager to lead", electionLimit, func(ctx context.Context) error {
		server, err := r.Remote.ReadyAPI(ctx, controlPlanes)
		if err != nil {
			return err
		}
		renewed, err := server.LeaseRenewed(ctx, distro.ControllerManager)
		if err != nil || renewed.IsZero() {
			return err
		}
		if first.IsZero() {
			first = renewed
		}
		if renewed.Equal(first) {
			return errors.New("its lease has not been renewed")
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		r.Log.Warn("draining all the same", "after", err)
	}
}

// warnOfImmovablePods names the pods that are down for as long as the node is. It leaves any failure for the drain to report.
func (r *Runner) warnOfImmovablePods(ctx context.Context, controlPlanes []string, name string) {
	server, err := r.Remote.ReadyAPI(ctx, controlPlanes)
	if err != nil {
		return
	}
	pods, _ := server.Immovable(ctx, name)
	for _, pod := range pods {
		r.Log.Warn(pod)
	}
}

// AwaitWorkloads implements reconcile.Runner.
func (r *Runner) AwaitWorkloads(ctx context.Context, controlPlanes []string, name string) error {
	return r.awaitWorkloads(ctx, controlPlanes, func(ctx context.Context, api remote.API) error {
		return api.FinishDrains(ctx, func(drained string) bool { return drained == name })
	})
}

// AwaitMoved implements reconcile.Runner.
func (r *Runner) AwaitMoved(ctx context.Context, controlPlanes []string, leaving *model.Removal) error {
	outlook := kube.StaysOut
	if leaving.Returns {
		outlook = kube.ComesBack
	}
	return r.awaitWorkloads(ctx, controlPlanes, func(ctx context.Context, api remote.API) error {
		return api.EvictedReady(ctx, leaving.Name, outlook)
	})
}

// awaitWorkloads polls ready until it succeeds, for at most updates.drainTimeout.
func (r *Runner) awaitWorkloads(ctx context.Context, controlPlanes []string, ready func(context.Context, remote.API) error) error {
	limit := r.Spec.Config.Updates.DrainTimeout.Duration
	err := wait.Paced(ctx, "evicted workloads to be as ready as they were", limit, workloadsPause, func(ctx context.Context) error {
		server, err := r.Remote.ReadyAPI(ctx, controlPlanes)
		if err != nil {
			return err
		}
		return ready(ctx, server)
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fail.Failed.Errorf("%w", err).
		Then("repair or scale down each of these, or raise updates.drainTimeout, then run the command again; "+
			"to go on without them, first run kubectl -n kube-system delete configmap -l %s", kube.DrainLabel)
}

// finishDrains waits for all that earlier runs evicted, and forgets the drains of nodes that will not be back.
func (s *Stage) finishDrains(ctx context.Context) error {
	return s.awaitWorkloads(ctx, s.apiServers, func(ctx context.Context, api remote.API) error {
		drained, err := api.Drained(ctx)
		if err != nil {
			return err
		}
		// A node on its way out waits for its own, in its removal.
		if err := api.FinishDrains(ctx, func(name string) bool { return !s.t.Stage.IsLeaving(name) }); err != nil {
			return err
		}
		for _, name := range drained {
			if s.t.Inventory.Provided.Has(name) || s.t.Node(name) != nil {
				continue
			}
			if err := api.ForgetDrain(ctx, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// AwaitNode implements reconcile.Runner.
func (s *Stage) AwaitNode(ctx context.Context, w *model.Work) error {
	installer := s.installer(w.Name)
	for i := range w.Services {
		if err := installer.AwaitHealth(ctx, &w.Services[i]); err != nil {
			return err
		}
	}
	if _, err := installer.AwaitSteady(ctx, w.Services, node.WatchTime); err != nil || !w.RunsPods() {
		return err
	}
	return s.WithAPI(ctx, w.Name+" to be Ready", func(ctx context.Context, server remote.Server) error {
		if err := health.KubeletReports(ctx, s.Remote, s.Spec, server, w.Node); err != nil {
			return err
		}
		if err := server.DaemonsRun(ctx, w.Name); err != nil {
			return err
		}
		return server.Uncordon(ctx, w.Name)
	})
}
