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

// An API server uses only the etcd member beside it, and etcd spends seven seconds waiting for its watches before it
// stops. Clients would stall there, so the API server sends them to the others first.

// resumeLimit bounds the part of a resumption that an interrupt does not stop.
const resumeLimit = time.Minute

// suspendsAPI reports whether the node's API server may be stopped while its etcd member restarts.
func (p *planner) suspendsAPI(m *member) bool {
	server := m.service(distro.APIServer)
	return m.serving[distro.Etcd] && server != nil && m.seen.Running(server) &&
		len(p.draft.With(config.ControlPlane)) > 1 && len(p.draft.With(config.Etcd)) > 2
}

func suspension() plan.Change {
	return plan.Change{Action: plan.Restart, Subject: distro.APIServer, Detail: "stopped while etcd restarts, so that clients move to the others"}
}

// suspendAPI stops the node's API server if another is serving, and notes what must be healthy again afterwards.
func (p *planner) suspendAPI(ctx context.Context, m *member) error {
	if !p.suspendsAPI(m) {
		return nil
	}
	healthy := func(at *member, s *node.Service) bool { return s != nil && p.installer(at.Name).Probe(ctx, s) == nil }
	server := m.service(distro.APIServer)
	if m.suspended == nil {
		relieved := slices.ContainsFunc(p.members, func(peer *member) bool { return peer != m && healthy(peer, peer.service(distro.APIServer)) })
		if !relieved || !healthy(m, server) {
			return nil
		}
		m.suspended = []*node.Service{server}
		for i := range m.services {
			// A leader that loses its API server exits.
			if s := &m.services[i]; slices.Contains(s.After, distro.APIServer) && healthy(m, s) {
				m.suspended = append(m.suspended, s)
			}
		}
	}
	return p.installer(m.Name).Suspend(ctx, server)
}

// resumeAPI follows the restart, whatever its outcome was.
func (p *planner) resumeAPI(ctx context.Context, m *member, outcome error) error {
	if m.suspended == nil {
		return outcome
	}
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeLimit)
	defer cancel()
	if err := p.installer(m.Name).Resume(steady, m.suspended[0]); err != nil {
		return errors.Join(outcome, fmt.Errorf("starting the API server again: %w", err))
	}
	if outcome != nil {
		return outcome
	}
	return each(m.suspended, func(s *node.Service) error { return p.installer(m.Name).AwaitHealth(ctx, s) })
}
