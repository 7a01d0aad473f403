package rollout

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/health"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// check returns nil once something holds.
type check = func(context.Context) error

// verifier returns the check that a changed service must pass once it answers its probe: that it does its work, and stays up.
// Until then the other nodes wait, and a failure rolls the change back.
func (s *Stage) verifier(w *model.Work, d node.Delta, works check) check {
	service := d.Service
	isFirst, onlyCredentials := s.changesFirst(w, service), s.onlyCredentials(w, d)
	var elections []health.Election
	if isFirst && !onlyCredentials && !s.etcdRefusesWrites() {
		elections = health.Elections(s.Spec.Config, service)
	}

	period := node.WatchTime
	switch {
	case onlyCredentials && !isFirst:
		// An earlier node of this pool has stayed up with the same new keys, so this one is not watched.
		period = 0
	case len(elections) > 0 && service.Parts == nil && len(s.t.Draft.With(config.ControlPlane)) == 1:
		// With no other candidate to disturb, one watch as the leader will do.
		period = 0
	}

	return func(ctx context.Context) error {
		if service.Is(distro.Kubelet) && w.NeedsDrain(service.Name) {
			// The API server that it must report to may be among the static pods that were stopped for it.
			if err := s.resume(ctx, w); err != nil {
				return err
			}
		}
		if err := s.installer(w.Name).Watch(ctx, service, period, works); err != nil {
			return err
		}
		return wait.All(elections, func(e health.Election) error { return s.verifyAsLeader(ctx, w, e) })
	}
}

// rollbackVerifier returns what the service must show before its rollback is called healthy. What was stopped for it
// is checked last, because a kubelet starts or replaces static pods up to 20 seconds after it answers its probe.
func (s *Stage) rollbackVerifier(w *model.Work, service *node.Service, works check) check {
	return func(ctx context.Context) error {
		installer := s.installer(w.Name)
		if len(s.t.StopFirst(w, service.Name)) == 0 {
			return installer.Watch(ctx, service, node.WatchTime, works)
		}
		if err := s.resume(ctx, w); err != nil {
			return err
		}
		if err := installer.Watch(ctx, service, node.WatchTime, works); err != nil {
			return err
		}
		return s.resumeAndAwait(ctx, w)
	}
}

// changesFirst reports whether no other node of the pool is known to make the change before this one.
func (s *Stage) changesFirst(w *model.Work, service *node.Service) bool {
	if w.Cordoned || !w.InUse(service.Name) {
		return true
	}
	earlier := s.t.Work[:slices.Index(s.t.Work, w)]
	return !slices.ContainsFunc(earlier, func(other *model.Work) bool {
		return other.Pool.Name == w.Pool.Name && other.InUse(service.Name)
	})
}

// onlyCredentials reports whether the service restarts just for keys and certificates that slipway has made.
func (s *Stage) onlyCredentials(w *model.Work, d node.Delta) bool {
	isCredential := func(path string) bool {
		masked := slices.ContainsFunc(d.Service.Files, func(f node.File) bool { return f.Path == path && f.Masked != "" })
		isUsers := slices.ContainsFunc(w.Pool.Files, func(f config.File) bool { return f.Path == path })
		return masked && !isUsers && strings.HasPrefix(path, "/etc/kubernetes/")
	}
	// A stage that restarts services for a reason of its own does so for keys, or for restored data.
	found := len(s.t.Stage.Restarts) > 0 || s.t.CleansUp()
	for _, change := range d.Changes {
		switch {
		case isCredential(change.Subject):
			found = true
		case change.Action != plan.Restart:
			return false
		}
	}
	return found
}

// workCheck returns the check that the service does its work, or nil if its probe is all that can be asked.
// It is called before the service restarts, while the Node still shows what the old kubelet could do.
func (s *Stage) workCheck(ctx context.Context, w *model.Work, service *node.Service) check {
	if !service.Is(distro.Kubelet) || s.etcdRefusesWrites() || !s.canReport(ctx, w, service) {
		return nil
	}
	return func(ctx context.Context) error { return s.kubeletReports(ctx, w) }
}

// canReport reports whether the kubelet's Node is Ready now, and its way to the API needs no later step.
// Otherwise silence after its restart would say nothing of the change, and cluster/ready waits for its report.
func (s *Stage) canReport(ctx context.Context, w *model.Work, kubelet *node.Service) bool {
	if !w.InUse(kubelet.Name) || w.Changes(distro.BalancerService) {
		return false
	}
	waitsForAPI := w.NeedsDrain(kubelet.Name) || slices.Contains(kubelet.Needs, distro.APIServer)
	apiServerChangesApart := w.Changes(distro.APIServer) && !kubelet.Is(distro.APIServer)
	if apiServerChangesApart && !waitsForAPI {
		return false
	}
	if current := s.nodes[w.Name].suspension.Load(); current != nil && w.NeedsDrain(kubelet.Name) {
		// The only API server may be among the static pods that are stopped.
		return current.kubeletReported
	}
	return s.kubeletReportsNow(ctx, w)
}

func (s *Stage) kubeletReportsNow(ctx context.Context, w *model.Work) bool {
	return s.kubeletReports(ctx, w) == nil
}

func (s *Stage) kubeletReports(ctx context.Context, w *model.Work) error {
	server, err := s.Remote.ReadyAPI(ctx, s.apiServers)
	if err != nil {
		return err
	}
	return health.KubeletReports(ctx, s.Remote, s.Spec, server, w.Node)
}
