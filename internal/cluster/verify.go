package cluster

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// verifier returns the check that a changed service must pass once it answers its probe: that it does its work, and stays up.
// Until then the roll waits, and a failure rolls the change back.
func (p *planner) verifier(m *member, d node.Delta, works func(context.Context) error) func(context.Context) error {
	s := d.Service
	first, onlyCredentials := p.changesFirst(m, s), p.onlyCredentials(m, d)
	period := node.WatchTime
	if onlyCredentials && !first {
		// An earlier node of this pool has stayed up with the same new keys, so this one is not watched.
		period = 0
	}
	var elections []election
	if first && !onlyCredentials {
		elections = p.elections(s)
	}
	if len(elections) > 0 && s.Parts == nil && len(p.draft.With(config.ControlPlane)) == 1 {
		// With no other candidate to disturb, one watch as the leader will do.
		period = 0
	}
	return func(ctx context.Context) error {
		if s.Is(distro.Kubelet) && m.held[s.Name] {
			// The API server that it must report to may be among the static pods that were stopped for it.
			if err := p.resume(ctx, m); err != nil {
				return err
			}
		}
		if err := p.installer(m.Name).Watch(ctx, s, period, works); err != nil {
			return err
		}
		return each(elections, func(e election) error { return p.verifyAsLeader(ctx, m, e) })
	}
}

// rollbackVerifier returns what the service must show before its rollback is called healthy.
// Its bystanders are checked last, because a kubelet starts or replaces static pods up to 20 seconds after it answers its probe.
func (p *planner) rollbackVerifier(m *member, s *node.Service, works func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		installer := p.installer(m.Name)
		if len(p.bystanders(m, s.Name)) == 0 {
			return installer.Watch(ctx, s, node.WatchTime, works)
		}
		if err := p.resume(ctx, m); err != nil {
			return err
		}
		if err := installer.Watch(ctx, s, node.WatchTime, works); err != nil {
			return err
		}
		return p.resumeAndAwait(ctx, m)
	}
}

// workCheck returns the check that the service does its work, or nil if its probe is all that can be asked.
// It is called before the service restarts, while the Node still shows what the old kubelet could do.
func (p *planner) workCheck(ctx context.Context, m *member, s *node.Service) func(context.Context) error {
	if !s.Is(distro.Kubelet) || !p.canReport(ctx, m, s) {
		return nil
	}
	return func(ctx context.Context) error {
		client, err := p.readyAPI(ctx, p.apiServers)
		if err != nil {
			return err
		}
		return p.kubeletReports(ctx, client, m)
	}
}

// changes reports whether the plan has work for the service, or for the one that has a part of that name.
func (m *member) changes(service string) bool {
	return slices.ContainsFunc(m.deltas, func(d node.Delta) bool { return d.Service.Is(service) && len(d.Changes) > 0 })
}

// rolls reports whether the plan restarts the service on a node where it serves.
func (p *planner) rolls(s *node.Service) bool {
	return slices.ContainsFunc(p.members, func(m *member) bool { return m.serving[s.Name] && m.changes(s.Name) })
}

// changesFirst reports whether no other node of the member's pool is known to make the change before it.
func (p *planner) changesFirst(m *member, s *node.Service) bool {
	if m.cordoned || !m.serving[s.Name] {
		return true
	}
	earlier := p.members[:slices.Index(p.members, m)]
	return !slices.ContainsFunc(earlier, func(other *member) bool {
		return other.Pool.Name == m.Pool.Name && other.serving[s.Name] && other.changes(s.Name)
	})
}

// onlyCredentials reports whether the service restarts just for keys and certificates that slipway has made.
func (p *planner) onlyCredentials(m *member, d node.Delta) bool {
	isCredential := func(path string) bool {
		masked := slices.ContainsFunc(d.Service.Files, func(f node.File) bool { return f.Path == path && f.Masked != "" })
		users := slices.ContainsFunc(m.Pool.Files, func(f config.File) bool { return f.Path == path })
		return masked && !users && strings.HasPrefix(path, "/etc/kubernetes/")
	}
	found := len(p.stage.restarts) > 0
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

// canReport reports whether the kubelet's Node is Ready now, and its way to the API needs no later step.
// Otherwise silence after its restart would say nothing of the change, and cluster/ready waits for its report.
func (p *planner) canReport(ctx context.Context, m *member, kubelet *node.Service) bool {
	if !m.serving[kubelet.Name] || m.changes(distro.BalancerService) {
		return false
	}
	waitsForAPI := m.held[kubelet.Name] || slices.Contains(kubelet.Needs, distro.APIServer)
	apiServerChangesApart := m.changes(distro.APIServer) && !kubelet.Is(distro.APIServer)
	if apiServerChangesApart && !waitsForAPI {
		return false
	}
	if m.held[kubelet.Name] && m.suspended != nil {
		// The only API server may be among the static pods that are stopped.
		return m.reportedBeforeSuspension
	}
	return p.reportsNow(ctx, m)
}

func (p *planner) reportsNow(ctx context.Context, m *member) bool {
	client, err := p.readyAPI(ctx, p.apiServers)
	return err == nil && p.kubeletReports(ctx, client, m) == nil
}

// kubeletReports returns nil once the kubelet has reached the API since it started, and its Node is Ready.
// The Node alone goes on saying Ready for most of a minute after its kubelet has stopped.
func (p *planner) kubeletReports(ctx context.Context, client api, m *member) error {
	started, err := node.Started(ctx, p.conn(m.Name), m.service(distro.Kubelet))
	if err != nil {
		return err
	}
	live, err := client.HeardFrom(ctx, m.Name, started)
	if err != nil {
		return err
	}
	return p.nodeReady(live)
}
