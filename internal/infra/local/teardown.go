package local

import (
	"context"
	"maps"
	"slices"
	"strings"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

const dataLost = "all data on the machine is lost"

// Teardown implements infra.Provider. It goes by label, so it also finds what a killed run did not record.
func (p *Provider) Teardown(ctx context.Context) (*infra.Changes, error) {
	record := p.Store.Read()
	if record.Engine == "" {
		// The engine is recorded before anything is made with it.
		return &infra.Changes{}, nil
	}
	e, err := p.engineFor(ctx, record)
	if err != nil {
		return nil, err
	}
	containers, err := e.containers(ctx, "label="+uidLabel+"="+p.UID)
	if err != nil {
		return nil, err
	}
	networks, err := e.networks(ctx)
	if err != nil {
		return nil, err
	}
	var steps []plan.Step
	for _, name := range slices.Sorted(maps.Keys(containers)) {
		step := e.deleteStep(infra.BalancerStep, "container "+name, e.removeArgs(containers[name]))
		if machine := strings.TrimPrefix(name, p.containerName("")); machine != balancerSuffix {
			step.ID = infra.MachineStep(machine)
			step.Node = machine
			step.Disruption = dataLost
		}
		steps = append(steps, step)
	}
	containerSteps := plan.IDs(steps)
	for _, n := range networks {
		if p.owns(n.Labels) {
			step := e.deleteStep(networkStep, "network "+n.Name, []string{"network", "rm", n.Name})
			step.After = containerSteps
			step.Next = "disconnect any container of your own from the network, then destroy again"
			steps = append(steps, step)
		}
	}
	return &infra.Changes{Steps: steps}, nil
}

// removalSteps returns a step that deletes the machine's container, or none if the cluster has no such container.
func (o *observed) removalSteps(machine string) []plan.Step {
	c, exists := o.containers[o.containerName(machine)]
	if !exists || !o.owns(c.Config.Labels) {
		return nil
	}
	step := o.engine.deleteStep(infra.MachineStep(machine)+"/remove", "container "+c.Name, o.engine.removeArgs(c))
	step.Node = machine
	step.Disruption = dataLost
	return []plan.Step{step}
}

func (e *engine) deleteStep(id, subject string, args []string) plan.Step {
	return plan.Step{
		ID:      id,
		Summary: "remove " + subject,
		Changes: []plan.Change{{Action: plan.Delete, Subject: subject}},
		Next:    "run the command again",
		Run:     func(ctx context.Context) error { return e.change(ctx, args...) },
	}
}

// removeArgs removes a container at once, with its volume.
func (e *engine) removeArgs(c container) []string {
	if e.name == podman {
		return []string{"rm", "--time", "0", "--force", "--volumes", c.ID}
	}
	return []string{"rm", "--force", "--volumes", c.ID}
}
