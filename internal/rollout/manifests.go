package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/distro"
	"slipway/internal/health"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const (
	// rolloutLimitPerNode allows for an image to be pulled, and for the DaemonSet's minReadySeconds.
	rolloutLimitPerNode = time.Minute
	rolloutPause        = time.Second
)

// ApplyManifest implements reconcile.Runner. In a running cluster it waits for the new pods of the manifest's DaemonSet,
// and undoes the change if one exits. The DaemonSet's minReadySeconds keeps that change on the first node meanwhile.
func (s *Stage) ApplyManifest(ctx context.Context, m model.Manifest) error {
	i := slices.IndexFunc(m.Objects, func(object kubeobj.Object) bool { return object.GetKind() == "DaemonSet" })
	if i < 0 || !s.t.Before.HoldsData() {
		return s.applyObjects(ctx, m)
	}

	var rollout *kube.Rollout
	var wasHealthy bool
	err := s.WithAPI(ctx, "the API to show "+m.Name, func(ctx context.Context, server remote.Server) (err error) {
		wasHealthy = health.Manifest(ctx, server, m) == nil
		rollout, err = server.BeginRollout(ctx, m.Objects[i])
		return err
	})
	if err != nil {
		return err
	}
	if err := s.applyObjects(ctx, m); err != nil || rollout == nil {
		return err
	}
	err = s.awaitRollout(ctx, m, rollout)
	interrupted := ctx.Err() != nil && !errors.Is(err, kube.ErrPodExited)
	if err == nil || interrupted || !wasHealthy {
		return err
	}
	return s.undoRollout(ctx, m, rollout, err)
}

func (s *Stage) applyObjects(ctx context.Context, m model.Manifest) error {
	objects, err := s.finalObjects(m)
	if err != nil {
		return err
	}
	return s.writeToAPI(ctx, m.Title, func(ctx context.Context, api remote.API) error {
		if err := s.predecessorHealthy(ctx, api, m); err != nil {
			return err
		}
		var failures []error
		for _, object := range objects {
			failures = append(failures, api.Apply(ctx, object))
		}
		return errors.Join(failures...)
	})
}

// predecessorHealthy checks the manifest that must be healthy before this one, if there is one.
func (s *Stage) predecessorHealthy(ctx context.Context, api remote.API, m model.Manifest) error {
	if predecessor := model.FindManifest(s.t.Manifests, m.After); predecessor != nil {
		return health.Manifest(ctx, api, *predecessor)
	}
	return nil
}

// finalObjects renders again a manifest that follows the kubelets. By then new machines have been read, and their
// facts may not be those that the plan expected.
func (s *Stage) finalObjects(m model.Manifest) ([]kubeobj.Object, error) {
	if !slices.Contains(m.Needs, distro.Kubelet) {
		return m.Objects, nil
	}
	cluster, _ := s.final("")
	all, err := s.t.Draft.Manifests(cluster)
	if err != nil {
		return nil, err
	}
	return model.FindManifest(all, m.Name).Objects, nil
}

// awaitRollout waits until every node has a new pod, and the last of them has stayed up.
func (s *Stage) awaitRollout(ctx context.Context, m model.Manifest, rollout *kube.Rollout) error {
	var healthySince time.Time
	limit := wait.Stretched(ctx, remote.APILimit+time.Duration(len(m.Nodes))*rolloutLimitPerNode)
	return wait.Paced(ctx, m.Name+" to roll out", limit, rolloutPause, func(ctx context.Context) error {
		server, err := s.Remote.ReadyAPI(ctx, s.apiServers)
		if err != nil {
			return err
		}
		replaces, err := server.ReplacesPods(ctx, rollout)
		if err != nil || !replaces {
			return err
		}
		err = server.NewPodsRun(ctx, rollout)
		if errors.Is(err, kube.ErrPodExited) {
			return wait.Permanent(err)
		}
		if err == nil {
			err = RolledOut(ctx, server, m)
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

// RolledOut returns nil once the manifest's workloads run well. Meanwhile it keeps dead nodes from stalling its DaemonSets.
func RolledOut(ctx context.Context, api remote.API, m model.Manifest) error {
	unready := health.Manifest(ctx, api, m)
	if unready == nil {
		return nil
	}
	for _, object := range m.Objects {
		if err := api.AdvanceRollout(ctx, kubeobj.RefOf(object)); err != nil {
			return err
		}
	}
	return unready
}

// undoRollout rolls the DaemonSet back. It always returns an error, which starts with the cause and says how the rollback went.
func (s *Stage) undoRollout(ctx context.Context, m model.Manifest, rollout *kube.Rollout, cause error) error {
	uninterrupted, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeLimit)
	defer cancel()
	err := s.WithAPI(uninterrupted, "the API to accept the earlier "+m.Name, func(ctx context.Context, server remote.Server) error {
		return server.UndoRollout(ctx, rollout)
	})
	if err != nil {
		return fmt.Errorf("%w\n%s could not be rolled back: %w", cause, m.Name, err)
	}
	err = s.WithAPI(ctx, m.Name+" to be healthy", func(ctx context.Context, server remote.Server) error {
		return RolledOut(ctx, server, m)
	})
	if err != nil {
		return fmt.Errorf("%w\n%s was rolled back, but has not been seen healthy: %w", cause, m.Name, err)
	}
	return fmt.Errorf("%w\n%s was rolled back, and is healthy again", cause, m.Name)
}
