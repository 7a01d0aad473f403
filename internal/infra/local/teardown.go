package local

import (
	"context"
	"maps"
	"slices"
	"strings"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Teardown implements infra.Provider. It goes by label, so it also finds what a killed run did not record.
func (p *Provider) Teardown(ctx context.Context) ([]plan.Step, error) {
	if p.Ledger.Read().Engine == "" {
		// The engine is recorded before anything is made with it.
		return nil, nil
	}
	if err := p.connect(ctx); err != nil {
		return nil, err
	}
	containers, err := p.engine.containers(ctx, "label="+uidLabel+"="+p.UID)
	if err != nil {
		return nil, err
	}
	networks, err := p.engine.networks(ctx)
	if err != nil {
		return nil, err
	}
	var steps []plan.Step
	var emptied []string
	for _, name := range slices.Sorted(maps.Keys(containers)) {
		step := p.removal(infra.BalancerStep, "container "+name, p.engine.removeArgs(containers[name]))
		if machine := strings.TrimPrefix(name, p.containerName("")); machine != balancerSuffix {
			step.ID, step.Node, step.Disruption = infra.MachineStep(machine), machine, "all data on the machine is lost"
		}
		steps, emptied = append(steps, step), append(emptied, step.ID)
	}
	for _, n := range networks {
		if p.owns(n.Labels) {
			step := p.removal(networkStep, "network "+n.Name, []string{"network", "rm", n.Name})
			step.After, step.Next = emptied, "disconnect any container of your own from the network, then destroy again"
			steps = append(steps, step)
		}
	}
	return steps, nil
}

// Remove implements infra.Provider.
func (p *Provider) Remove(machine string) []plan.Step {
	c, exists := p.found[p.containerName(machine)]
	if !exists || !p.owns(c.Config.Labels) {
		return nil
	}
	step := p.removal(infra.MachineStep(machine)+"/remove", "container "+p.containerName(machine), p.engine.removeArgs(c))
	step.Node, step.Disruption, step.Next = machine, "all data on the machine is lost", "run the command again"
	return []plan.Step{step}
}

func (p *Provider) removal(id, subject string, args []string) plan.Step {
	return plan.Step{
		ID:      id,
		Summary: "remove " + subject,
		Changes: []plan.Change{{Action: plan.Delete, Subject: subject}},
		Next:    "destroy again",
		Run:     func(ctx context.Context) error { return p.engine.change(ctx, args...) },
	}
}

// removeArgs removes a container at once, with its volume.
func (e engine) removeArgs(c container) []string {
	if e.name == podman {
		return []string{"rm", "--time", "0", "--force", "--volumes", c.ID}
	}
	return []string{"rm", "--force", "--volumes", c.ID}
}
