package cluster

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
)

// inBatches splits nodes into those that may be out of service together: a run of up to width workers, or any other node alone.
func inBatches(members []*member, width int) [][]*member {
	var batches [][]*member
	for i, m := range members {
		if last := len(batches) - 1; i > 0 && m.onlyWorks() && members[i-1].onlyWorks() && len(batches[last]) < width {
			batches[last] = append(batches[last], m)
		} else {
			batches = append(batches, []*member{m})
		}
	}
	return batches
}

func (m *member) onlyWorks() bool { return !m.Has(config.ControlPlane) && !m.Has(config.Etcd) }

// rollOrder returns what a restart must wait for. Instances that are down come back first and together,
// since they may need each other for quorum; those that serve then restart batch by batch.
func (p *planner) rollOrder(m *member, s *node.Service) []string {
	if !m.serving[s.Name] || s.Disruption == "" || m.held[s.Name] {
		return nil
	}
	var earlier []string
	var serving []*member
	for _, other := range p.members {
		switch theirs := other.service(s.Name); {
		case theirs == nil || other.held[s.Name] || !slices.Equal(theirs.Needs, s.Needs):
			// One that starts at another stage is already ordered by what it needs.
		case other.serving[s.Name]:
			serving = append(serving, other)
		default:
			earlier = append(earlier, nodeStep(other.Name, s.Name))
		}
	}
	for _, batch := range inBatches(serving, p.config.Updates.MaxUnavailable) {
		if slices.Contains(batch, m) {
			break
		}
		earlier = nil
		for _, other := range batch {
			earlier = append(earlier, nodeStep(other.Name, s.Name))
		}
	}
	return earlier
}

// awaitPeers holds back the restart of a serving etcd member or API server until all the others are healthy.
func (p *planner) awaitPeers(ctx context.Context, m *member, s *node.Service) error {
	if m.held[s.Name] && !m.onlyWorks() {
		// The node's static pods stop with it.
		return p.awaitVitalPeers(ctx, m)
	}
	if !m.serving[s.Name] || !s.Is(distro.Etcd) && !s.Is(distro.APIServer) {
		return nil
	}
	return each(p.members, func(peer *member) error {
		if theirs := peer.service(s.Name); peer != m && theirs != nil {
			if err := p.installer(peer.Name).AwaitHealth(ctx, theirs); err != nil {
				return fmt.Errorf("not restarting while %s is unhealthy: %w", peer.Name, err)
			}
		}
		return nil
	})
}

// awaitVitalPeers waits for etcd and the API servers on all the other nodes.
func (p *planner) awaitVitalPeers(ctx context.Context, m *member) error {
	return each(p.members, func(peer *member) error {
		if peer == m {
			return nil
		}
		if err := peer.eachVital(func(s *node.Service) error { return p.installer(peer.Name).AwaitHealth(ctx, s) }); err != nil {
			return fmt.Errorf("not restarting while %s is unhealthy: %w", peer.Name, err)
		}
		return nil
	})
}

// yieldLead spares the other members an election when the machine's is about to stop. They survive one, so a failure is only logged.
func (c *Cluster) yieldLead(ctx context.Context, machine string) {
	if len(c.ledger.read().with(config.Etcd)) < 2 {
		return
	}
	council, err := c.convene(ctx, machine)
	if err == nil {
		err = c.stepDown(ctx, machine, council)
	}
	if err != nil {
		c.options.Log.Debug("etcd's leadership was not handed over", "node", machine, "cause", err)
	}
}
