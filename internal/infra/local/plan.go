package local

import (
	"context"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Plan implements infra.Observation. Its steps make the image and the network, and then the containers.
func (o *observed) Plan(ctx context.Context, inputs infra.Inputs) (*infra.Changes, error) {
	if err := o.refuseTakenNames(); err != nil {
		return nil, err
	}
	if err := o.refuseFixedEdits(); err != nil {
		return nil, err
	}
	var image []plan.Step
	if o.createsContainers() {
		if o.Config.Provider.Local.Isolated && !o.Artifacts.HoldsImages() {
			return nil, fail.Refused.Errorf("isolated machines cannot pull images").
				Then("run slipway bundle --out DIR, then this command with --bundle DIR")
		}
		var err error
		if image, err = o.imageSteps(ctx, o.engine); err != nil {
			return nil, err
		}
	}
	steps := slices.Concat(image, o.networkSteps())
	prerequisites := plan.IDs(steps)
	steps = append(steps, o.balancerSteps(prerequisites)...)
	for _, n := range o.Config.Nodes() {
		if o.status(n.Name) != infra.Running && !slices.Contains(inputs.Skip, n.Name) {
			steps = append(steps, o.machineStep(n.Name, prerequisites))
		}
	}
	return &infra.Changes{Steps: steps}, nil
}

// CanMake implements infra.Observation. A container can always be made.
func (o *observed) CanMake(context.Context, string) error { return nil }

// containerSuffixes names every container that the file asks for, without the cluster's name.
func (p *Provider) containerSuffixes() []string {
	suffixes := []string{balancerSuffix}
	for _, n := range p.Config.Nodes() {
		suffixes = append(suffixes, n.Name)
	}
	return suffixes
}

func (o *observed) createsContainers() bool {
	return slices.ContainsFunc(o.containerSuffixes(), func(suffix string) bool { return !o.container(suffix).hasRun() })
}
