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
	made := slices.ContainsFunc(e.machines, func(m *machine) bool { return m.identity.ID != "" })
	if len(shared)+len(servers) == 0 && made && !e.record.Destroying {
		return nil, fail.Refused.Errorf("nothing of cluster %s is in this account, though the state has its servers", p.Config.Name).
			Then("check that the credentials are those of the right account or project; if everything was deleted by hand, delete the state too")
	}
	p.statement = infra.Statement{Kept: kept}
	p.price(ctx, true)
	if len(shared)+len(servers) == 0 {
		return nil, nil
	}
	return e.ordered(shared, servers), nil
}

// ordered removes the load balancer, then the servers, then what they were in.
func (e *estate) ordered(shared, servers []plan.Step) []plan.Step {
	steps := []plan.Step{{
		ID: destroyingStep, Summary: "record that the cluster is being destroyed", Next: "destroy again",
		Changes: []plan.Change{{Action: plan.Update, Subject: "state"}},
		Run: func(ctx context.Context) error {
			return e.Ledger.Write(ctx, func(r *infra.Record) { r.Destroying = true })
		},
	}}
	emptied := []string{destroyingStep}
	for _, step := range servers {
		step.After = []string{destroyingStep, infra.BalancerStep}
		steps, emptied = append(steps, step), append(emptied, step.ID)
	}
	for _, step := range shared {
		if step.ID == infra.BalancerStep {
			step.After = append(slices.Clone(step.After), destroyingStep)
		} else {
			step.After = slices.Concat(step.After, emptied)
		}
		steps = append(steps, step)
	}
	return steps
}
