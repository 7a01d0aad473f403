package cluster

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/node"
)

// rollOrder returns what a restart must wait for. Instances that are down come back first and together,
// since they may need each other for quorum; those that serve then restart one at a time.
func (p *planner) rollOrder(m *member, s *node.Service) []string {
	if !m.serving[s.Name] || s.Disruption == "" {
		return nil
	}
	var down []string
	previous, reached := "", false
	for _, other := range p.members {
		switch theirs := other.service(s.Name); {
		case other == m:
			reached = true
		case theirs == nil || !slices.Equal(theirs.Needs, s.Needs):
			// One that starts at another stage is already ordered by what it needs.
		case !other.serving[s.Name]:
			down = append(down, nodeStep(other.Name, s.Name))
		case !reached:
			previous = nodeStep(other.Name, s.Name)
		}
	}
	if previous != "" {
		return []string{previous}
	}
	return down
}

// awaitPeers holds back the restart of a serving etcd member or API server until all the others are healthy.
func (p *planner) awaitPeers(ctx context.Context, m *member, s *node.Service) error {
	if !m.serving[s.Name] || s.Name != distro.Etcd && s.Name != distro.APIServer {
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
