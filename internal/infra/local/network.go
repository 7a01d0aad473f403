package local

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

const (
	networkStep   = "infra/network"
	isolatedLabel = "slipway.isolated"
)

func (p *Provider) gateway() string { return place(p.wanted.Network, gatewayPlace) }

func (p *Provider) network() (network, bool) {
	i := slices.IndexFunc(p.networks, func(n network) bool { return n.Name == p.networkName() })
	if i < 0 {
		return network{}, false
	}
	return p.networks[i], true
}

func (p *Provider) networkSteps() []plan.Step {
	if _, exists := p.network(); exists {
		return nil
	}
	return []plan.Step{{
		ID:      networkStep,
		Summary: "create " + p.engine.name + " network " + p.wanted.Network.String(),
		Changes: []plan.Change{{Action: plan.Create, Subject: "network " + p.networkName(), Detail: p.wanted.Network.String()}},
		Next:    "if the subnet is taken, run slipway destroy, then apply again",
		Run: func(ctx context.Context) error {
			err := p.Ledger.Write(ctx, func(r *infra.Record) {
				r.Engine, r.Network, r.Balancer = p.wanted.Engine, p.wanted.Network, p.wanted.Balancer
			})
			if err != nil {
				return err
			}
			args := append([]string{"network", "create", "--subnet", p.wanted.Network.String()}, p.labelFlags()...)
			if p.Config.Provider.Local.Isolated {
				args = append(args, "--label", isolatedLabel+"=true", "--gateway", p.gateway())
				// Engines publish no port of an internal network. There the machines' own filter is the only wall.
				if !p.publishesPorts() {
					args = append(args, "--internal")
				}
			}
			if p.engine.name == podman {
				// Nodes find each other by address, and pods need the real resolvers.
				args = append(args, "--disable-dns")
			}
			err = p.engine.change(ctx, append(args, p.networkName())...)
			if err != nil && p.networkTaken(ctx) {
				return fmt.Errorf("network %s: %w", p.networkName(), infra.ErrTaken)
			}
			return err
		},
	}}
}

// networkTaken reports whether a run with another state has made the network since this one looked.
func (p *Provider) networkTaken(ctx context.Context) bool {
	networks, _ := p.engine.networks(ctx)
	return slices.ContainsFunc(networks, func(n network) bool { return n.Name == p.networkName() && !p.owns(n.Labels) })
}
