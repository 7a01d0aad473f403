package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// resumeLimit bounds the part of a resumption that an interrupt does not stop.
const resumeLimit = time.Minute

// bystanders returns the node's services that are stopped gracefully while the named one restarts, since that would
// hurt them more.
//
// An API server uses only the etcd member beside it, which spends seven seconds waiting for its watches before it
// stops. A new kubelet or runtime may kill the static pods some time after it reports healthy, when the next node's
// turn has begun.
func (p *planner) bystanders(m *member, service string) []*node.Service {
	spared := len(p.draft.With(config.ControlPlane)) > 1 && len(p.draft.With(config.Etcd)) > 2
	switch server := m.service(distro.APIServer); {
	case server == nil || !m.serving[service]:
	case service == distro.Etcd && spared && m.seen.Running(server):
		return []*node.Service{server}
	case m.held[service] && (service == distro.Kubelet || service == distro.RuntimeService) && (spared || m.held[distro.Kubelet]):
		return m.servicesWhere(func(s *node.Service) bool { return s.Pod != "" })
	}
	return nil
}

func (m *member) servicesWhere(keep func(*node.Service) bool) []*node.Service {
	var kept []*node.Service
	for i := range m.services {
		if keep(&m.services[i]) {
			kept = append(kept, &m.services[i])
		}
	}
	return kept
}

// sparingBystanders adds them to the service's step. Those of the runtime stay stopped for the kubelet's, if that follows.
func (p *planner) sparingBystanders(step plan.Step, m *member, service string) plan.Step {
	bystanders := p.bystanders(m, service)
	if len(bystanders) == 0 {
		return step
	}
	step.Changes = slices.Clone(step.Changes)
	for _, s := range bystanders {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Restart, Subject: s.Name, Detail: "stopped while " + service + " restarts"})
	}
	if service != distro.Etcd {
		step.Disruption += "; " + m.service(distro.APIServer).Disruption
	}
	restart, last := step.Run, service != distro.RuntimeService || !m.held[distro.Kubelet] || !m.serving[distro.Kubelet]
	step.Run = func(ctx context.Context) error {
		if err := restart(ctx); err != nil {
			return errors.Join(err, p.resume(ctx, m))
		}
		if !last {
			return nil
		}
		return p.resumeAndAwait(ctx, m)
	}
	return step
}

// suspend stops the service's bystanders, etcd last. It is repeated when a link breaks.
func (p *planner) suspend(ctx context.Context, m *member, service string) error {
	bystanders := p.bystanders(m, service)
	if len(bystanders) == 0 {
		return nil
	}
	healthy := func(at *member, s *node.Service) bool { return s != nil && p.installer(at.Name).Probe(ctx, s) == nil }
	relieves := func(peer *member) bool { return peer != m && healthy(peer, peer.service(distro.APIServer)) }
	if m.suspended == nil {
		if service == distro.Etcd && (!healthy(m, bystanders[0]) || !slices.ContainsFunc(p.members, relieves)) {
			return nil
		}
		if service != distro.Etcd {
			m.reportedBeforeSuspension = p.reportsNow(ctx, m)
		}
		// A leader that loses its API server exits.
		m.suspended, m.awaited = bystanders, m.servicesWhere(func(s *node.Service) bool {
			return (slices.Contains(bystanders, s) || slices.Contains(s.After, distro.APIServer)) && healthy(m, s)
		})
	}
	store, installer := m.service(distro.Etcd), p.installer(m.Name)
	others := slices.DeleteFunc(slices.Clone(bystanders), func(s *node.Service) bool { return s == store })
	if err := each(others, func(s *node.Service) error { return installer.Suspend(ctx, s) }); err != nil || len(others) == len(bystanders) {
		return err
	}
	p.yieldLead(ctx, m.Name)
	return installer.Suspend(ctx, store)
}

func (p *planner) resume(ctx context.Context, m *member) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeLimit)
	defer cancel()
	return each(m.suspended, func(s *node.Service) error {
		if err := p.installer(m.Name).Resume(ctx, s); err != nil {
			return fmt.Errorf("starting %s again: %w", s.Name, err)
		}
		return nil
	})
}

// resumeAndAwait starts the suspended services, and waits for all that were healthy when those stopped.
func (p *planner) resumeAndAwait(ctx context.Context, m *member) error {
	if err := p.resume(ctx, m); err != nil {
		return err
	}
	awaited := m.awaited
	m.suspended, m.awaited = nil, nil
	return each(awaited, func(s *node.Service) error { return p.installer(m.Name).AwaitHealth(ctx, s) })
}
