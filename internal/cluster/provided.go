package cluster

import (
	"context"
	"sync"

	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// provided holds what the cluster has last had from its provider.
type provided struct {
	// seen is the last observation, and changes is the last plan or teardown.
	seen    infra.Observation
	changes infra.Changes
	// joins holds, by machine, the infra.JoinConfig of each that is about to be made.
	joins sync.Map

	mu        sync.Mutex
	connector infra.Connector
}

// sketch contacts nothing. The user's own hosts are described as they were last seen, since only they know their names.
func (c *Cluster) sketch() *infra.Layout {
	layout := c.provider.Sketch(c.ledger.Read())
	if layout.UserOwned && c.provided.seen != nil {
		return c.provided.seen.Layout()
	}
	return layout
}

func (c *Cluster) observeMachines(ctx context.Context, keep ...string) (*infra.Layout, error) {
	seen, err := c.provider.Observe(ctx, infra.Query{Record: c.ledger.Read(), Keep: keep})
	if err != nil {
		return nil, err
	}
	c.provided.mu.Lock()
	defer c.provided.mu.Unlock()
	c.provided.seen, c.provided.connector = seen, seen
	return seen.Layout(), nil
}

// attach lets machineConn serve the machines on record, unless it already does.
func (c *Cluster) attach(ctx context.Context) (err error) {
	c.provided.mu.Lock()
	defer c.provided.mu.Unlock()
	if c.provided.connector == nil {
		c.provided.connector, err = c.provider.Attach(ctx)
	}
	return err
}

func (c *Cluster) machineConn(machine string) *host.SSH {
	if err := c.attach(context.Background()); err != nil {
		return host.NewSSH(func(context.Context) (host.Target, error) { return host.Target{}, err }, c.options.Log)
	}
	c.provided.mu.Lock()
	defer c.provided.mu.Unlock()
	return c.provided.connector.Conn(machine)
}

// planMachines returns the provider's steps for the last observation.
func (c *Cluster) planMachines(ctx context.Context, skip ...string) ([]plan.Step, error) {
	joins := &c.provided.joins
	changes, err := c.provided.seen.Plan(ctx, infra.Inputs{Skip: skip, Join: func(machine string) infra.JoinConfig {
		stored, _ := joins.Load(machine)
		join, _ := stored.(infra.JoinConfig)
		return join
	}})
	if err != nil {
		return nil, err
	}
	c.provided.changes = *changes
	return changes.Steps, nil
}

// observedMachine describes a machine of the last observation, if there has been one.
func (c *Cluster) observedMachine(name string) infra.Machine {
	if c.provided.seen == nil {
		return infra.Machine{}
	}
	return c.provided.seen.Layout().Machines[name]
}
