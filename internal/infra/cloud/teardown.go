package cloud

import (
	"context"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

const destroyingStep = "infra/destroying"

// Teardown implements infra.Provider. It goes by the UID, so it also finds what a killed run did not record.
func (p *Provider) Teardown(ctx context.Context) ([]plan.Step, error) {
	if err := p.look(ctx); err != nil {
		return nil, err
	}
	e := p.seen
	shared, kept, err := p.driver.Teardown(ctx)
	if err != nil {
		return nil, err
	}
	var servers []plan.Step
	for _, m := range e.machines {
		if m.Server != nil {
			servers = append(servers, e.removal(infra.MachineStep(m.Node), m))
		}
	}
	for _, s := range e.strays {
		stray := &Machine{Slot: s.Slot, Address: s.Address, Server: &s}
		servers = append(servers, Delete(infra.MachineStep(s.ID), "server "+s.Name, func(ctx context.Context) error { return p.driver.Remove(ctx, stray) }))
	}
	// A seed is saved only once the network and the firewalls exist.
	made := e.record.Balancer.Outside != "" || slices.ContainsFunc(e.machines, func(m *machine) bool { return m.identity.ID+m.identity.Server.Seed != "" })
	if len(shared)+len(servers) == 0 && made && !e.record.Destroying {
		return nil, fail.Refused.Errorf("nothing of cluster %s is in this account, though the state says that it was made", p.Config.Name).
			Then("check that the credentials are those of the right account or project; if everything was deleted by hand, delete the state too")
	}
	p.statement = infra.Statement{Kept: kept}
	p.price(ctx, true)
	if len(shared)+len(servers) == 0 {
		if made {
			p.statement.Warnings = append(p.statement.Warnings,
				"nothing of the cluster is left in this account; if the earlier destroy used another, its network and firewalls may still be there")
		}
		return nil, nil
	}
	return e.ordered(shared, servers), nil
}

// ordered removes the load balancer, then the servers, then what they were in. The record says so only before the
// last of these, since from then on an empty account is taken for the right one.
func (e *estate) ordered(shared, servers []plan.Step) []plan.Step {
	var balancer, rest []plan.Step
	for _, step := range shared {
		if step.ID == infra.BalancerStep {
			balancer = append(balancer, step)
		} else {
			rest = append(rest, step)
		}
	}
	mark := plan.Step{
		ID: destroyingStep, Summary: "record that the cluster is being destroyed", Next: "destroy again",
		Changes: []plan.Change{{Action: plan.Update, Subject: "state"}},
		Run: func(ctx context.Context) error {
			return e.Ledger.Write(ctx, func(r *infra.Record) { r.Destroying = true })
		},
	}
	phases := slices.DeleteFunc([][]plan.Step{balancer, servers, rest}, func(phase []plan.Step) bool { return len(phase) == 0 })
	var steps []plan.Step
	var earlier []string
	for _, phase := range slices.Insert(phases, len(phases)-1, []plan.Step{mark}) {
		after := slices.Clone(earlier)
		for _, step := range phase {
			step.After = slices.Concat(step.After, after)
			steps, earlier = append(steps, step), append(earlier, step.ID)
		}
	}
	return steps
}
