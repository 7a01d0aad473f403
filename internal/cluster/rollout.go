package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

const (
	// rolloutLimitPerNode allows for an image to be pulled, and for the DaemonSet's minReadySeconds.
	rolloutLimitPerNode = time.Minute
	rolloutPause        = time.Second
)

// watchingRollout makes the step that changes one of the distribution's DaemonSets wait for its new pods, and undo the change
// if one exits. The DaemonSet's minReadySeconds keeps that change on the first node meanwhile.
func (p *planner) watchingRollout(step plan.Step, m ownManifest) plan.Step {
	i := slices.IndexFunc(m.objects, func(object kube.Object) bool { return object.GetKind() == "DaemonSet" })
	if i < 0 || !p.before.holdsData() || p.stage.restores {
		return step
	}
	apply := step.Run
	step.Run = func(ctx context.Context) error {
		var rollout *kube.Rollout
		var wasHealthy bool
		err := p.withAPI(ctx, "the API to show "+m.Name, func(ctx context.Context, client api) (err error) {
			wasHealthy = m.healthy(ctx, client.API) == nil
			rollout, err = client.BeginRollout(ctx, m.objects[i])
			return err
		})
		if err != nil {
			return err
		}
		if err := apply(ctx); err != nil || rollout == nil {
			return err
		}
		err = p.awaitRollout(ctx, m, rollout)
		interrupted := ctx.Err() != nil && !errors.Is(err, kube.ErrPodExited)
		if err == nil || interrupted || !wasHealthy {
			return err
		}
		return p.undoRollout(ctx, m, rollout, err)
	}
	return step
}

// awaitRollout waits until every node has a new pod, and the last of them has stayed up.
func (p *planner) awaitRollout(ctx context.Context, m ownManifest, rollout *kube.Rollout) error {
	var healthySince time.Time
	limit := apiLimit + time.Duration(len(m.nodes))*rolloutLimitPerNode
	return wait.Paced(ctx, m.Name+" to roll out", limit, rolloutPause, func(ctx context.Context) error {
		client, err := p.readyAPI(ctx, p.apiServers)
		if err != nil {
			return err
		}
		replaces, err := client.ReplacesPods(ctx, rollout)
		if err != nil || !replaces {
			return err
		}
		err = client.NewPodsRun(ctx, rollout)
		if errors.Is(err, kube.ErrPodExited) {
			return wait.Permanent(err)
		}
		if err == nil {
			err = m.healthy(ctx, client.API)
		}
		switch {
		case err != nil:
			healthySince = time.Time{}
			return err
		case healthySince.IsZero():
			healthySince = time.Now()
		case time.Since(healthySince) >= node.WatchTime:
			return nil
		}
		return errors.New("its last pod has only just started")
	})
}

// undoRollout always returns an error, which starts with the cause and says what became of the DaemonSet.
func (p *planner) undoRollout(ctx context.Context, m ownManifest, rollout *kube.Rollout, cause error) error {
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeLimit)
	defer cancel()
	err := p.withAPI(steady, "the API to accept the earlier "+m.Name, func(ctx context.Context, client api) error {
		return client.UndoRollout(ctx, rollout)
	})
	if err != nil {
		return fmt.Errorf("%w\n%s could not be rolled back: %w", cause, m.Name, err)
	}
	err = p.withAPI(ctx, m.Name+" to be healthy", func(ctx context.Context, client api) error { return m.healthy(ctx, client.API) })
	if err != nil {
		return fmt.Errorf("%w\n%s was rolled back, but has not been seen healthy: %w", cause, m.Name, err)
	}
	return fmt.Errorf("%w\n%s was rolled back, and is healthy again", cause, m.Name)
}
