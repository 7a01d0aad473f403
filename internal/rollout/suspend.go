package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// resumeLimit bounds the part of a resumption that an interrupt does not stop.
const resumeLimit = time.Minute

// suspension is the services of a node that are stopped while another restarts. model.Transition.StopFirst says which, and why.
type suspension struct {
	stopped []*node.Service
	// awaited are the services that were healthy before, and must be so again.
	awaited []*node.Service
	// kubeletReported is set if the kubelet reached the API until its static pods were stopped.
	kubeletReported bool
}

// suspend stops what must stop before the service restarts, etcd last. It is repeated when a link breaks.
func (s *Stage) suspend(ctx context.Context, w *model.Work, service string) error {
	stopFirst := s.t.StopFirst(w, service)
	if len(stopFirst) == 0 {
		return nil
	}
	if run := s.nodes[w.Name]; run.suspension.Load() == nil {
		if service == distro.Etcd && !s.canHandOverClients(ctx, w) {
			return nil
		}
		run.suspension.Store(s.newSuspension(ctx, w, service, stopFirst))
	}

	installer, member := s.installer(w.Name), w.Service(distro.Etcd)
	others := slices.DeleteFunc(slices.Clone(stopFirst), func(other *node.Service) bool { return other == member })
	err := wait.All(others, func(other *node.Service) error { return installer.Suspend(ctx, other) })
	if err != nil || !slices.Contains(stopFirst, member) {
		return err
	}
	s.MoveEtcdLeader(ctx, w.Name)
	return installer.Suspend(ctx, member)
}

// canHandOverClients reports whether the node's API server is healthy, and so is another that its clients can move to.
func (s *Stage) canHandOverClients(ctx context.Context, w *model.Work) bool {
	serves := func(at *model.Work) bool { return s.isHealthy(ctx, at, at.Service(distro.APIServer)) }
	return serves(w) && slices.ContainsFunc(s.t.Work, func(peer *model.Work) bool { return peer != w && serves(peer) })
}

func (s *Stage) isHealthy(ctx context.Context, w *model.Work, service *node.Service) bool {
	return service != nil && s.installer(w.Name).Probe(ctx, service) == nil
}

func (s *Stage) newSuspension(ctx context.Context, w *model.Work, service string, stopped []*node.Service) *suspension {
	return &suspension{
		stopped:         stopped,
		kubeletReported: service != distro.Etcd && s.kubeletReportsNow(ctx, w),
		awaited: w.ServicesWhere(func(other *node.Service) bool {
			// A leader that loses its API server exits.
			affected := slices.Contains(stopped, other) || slices.Contains(other.After, distro.APIServer)
			return affected && s.isHealthy(ctx, w, other)
		}),
	}
}

// resumeAfter starts what was stopped for a service's change, once that has ended. outcome is the change's error, which it passes on.
// What was stopped for the runtime stays stopped if the kubelet is next.
func (s *Stage) resumeAfter(ctx context.Context, w *model.Work, service string, outcome error) error {
	kubeletIsNext := service == distro.RuntimeService && w.NeedsDrain(distro.Kubelet) && w.InUse(distro.Kubelet)
	switch {
	case len(s.t.StopFirst(w, service)) == 0:
		return outcome
	case outcome != nil:
		return errors.Join(outcome, s.resume(ctx, w))
	case kubeletIsNext:
		return nil
	}
	return s.resumeAndAwait(ctx, w)
}

// resume starts the suspended services, even after an interrupt.
func (s *Stage) resume(ctx context.Context, w *model.Work) error {
	current := s.nodes[w.Name].suspension.Load()
	if current == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeLimit)
	defer cancel()
	return wait.All(current.stopped, func(service *node.Service) error {
		return fail.About("starting "+service.Name+" again", s.installer(w.Name).Resume(ctx, service))
	})
}

// resumeAndAwait starts the suspended services, and waits for all that were healthy when those stopped.
func (s *Stage) resumeAndAwait(ctx context.Context, w *model.Work) error {
	if err := s.resume(ctx, w); err != nil {
		return err
	}
	ended := s.nodes[w.Name].suspension.Swap(nil)
	if ended == nil {
		return nil
	}
	return wait.All(ended.awaited, func(service *node.Service) error { return s.installer(w.Name).AwaitHealth(ctx, service) })
}
