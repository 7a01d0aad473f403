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
	mtuOption     = "com.docker.network.driver.mtu"
)

func (o *observed) gateway() string { return addressAt(o.wanted.Network, gatewayOffset) }

func (o *observed) network() (network, bool) {
	i := slices.IndexFunc(o.networks, func(n network) bool { return n.Name == o.networkName() })
	if i < 0 {
		return network{}, false
	}
	return o.networks[i], true
}

func (o *observed) networkSteps() []plan.Step {
	if _, exists := o.network(); exists {
		return nil
	}
	return []plan.Step{{
		ID:      networkStep,
		Summary: "create " + o.engine.name + " network " + o.wanted.Network.String(),
		Changes: []plan.Change{{Action: plan.Create, Subject: "network " + o.networkName(), Detail: o.wanted.Network.String()}},
		Next:    "if the subnet is taken, run slipway destroy, then run the command again",
		Run:     o.createNetwork,
	}}
}

// createNetwork saves the cluster's choices, and only then makes anything with them.
func (o *observed) createNetwork(ctx context.Context) error {
	err := o.Store.Write(ctx, func(r *infra.Record) {
		r.Engine = o.wanted.Engine
		r.Network = o.wanted.Network
		r.Balancer = o.wanted.Balancer
	})
	if err != nil {
		return err
	}
	args := append([]string{"network", "create", "--subnet", o.wanted.Network.String()}, o.labelFlags()...)
	if o.Config.Provider.Local.Isolated {
		args = append(args, "--label", isolatedLabel+"=true", "--gateway", o.gateway())
		// Engines publish no port of an internal network. Where ports are published, only the machines' own filter isolates them.
		if !o.publishesPorts() {
			args = append(args, "--internal")
		}
	}
	if o.engine.name == podman {
		// Nodes find each other by address, and pods need the real resolvers.
		args = append(args, "--disable-dns")
	}
	if mtu := o.dockersMTU(); mtu != "" {
		args = append(args, "--opt", mtuOption+"="+mtu)
	}
	err = o.engine.change(ctx, append(args, o.networkName())...)
	if err != nil && o.networkTaken(ctx) {
		return fmt.Errorf("network %s: %w", o.networkName(), infra.ErrTaken)
	}
	return err
}

// dockersMTU returns the MTU of Docker's default bridge, or "". A daemon's mtu setting, as behind a VPN, reaches no other network.
func (o *observed) dockersMTU() string {
	for _, n := range o.networks {
		if n.Name == "bridge" {
			return n.Options[mtuOption]
		}
	}
	return ""
}

// networkTaken reports whether a run with another state has made the network since this one looked.
func (o *observed) networkTaken(ctx context.Context) bool {
	networks, _ := o.engine.networks(ctx)
	return slices.ContainsFunc(networks, func(n network) bool { return n.Name == o.networkName() && !o.owns(n.Labels) })
}
