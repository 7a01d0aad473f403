package reconcile

import (
	"slices"

	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// Inputs are the parts of a plan that come from elsewhere.
type Inputs struct {
	// Machines is the provider's part. Its steps belong to the first stage.
	Machines *infra.Changes
	Addons   Addons
	// Replacements follow the stages, one at a time.
	Replacements []plan.Step
	// Runner returns what carries out a stage's steps.
	Runner func(*model.Transition) Runner
}

// Addons are the steps for the file's add-ons.
type Addons struct {
	// Essential add-ons are those without which no node is Ready. They come before the first drain or wait for the nodes.
	Essential []plan.Step
	// Others come last.
	Others []plan.Step
}

// Plan returns the steps of all stages, in order.
func Plan(c *Comparison, in Inputs) (*plan.Plan, error) {
	p := &plan.Plan{
		Cluster:  c.First().Spec.Config.Name,
		Warnings: slices.Concat(c.Warnings, in.Machines.Warnings),
		Price:    in.Machines.Price,
		Versions: versionChanges(c),
	}
	if c.First().Stage.Restore != nil {
		p.Purpose = plan.Restore
		p.Headline = "Restores etcd's data, which undoes all that was written since the snapshot"
	} else if !c.First().Before.HoldsData() {
		p.Headline = "Creates the cluster"
	}

	first, err := buildStage(c.First(), in.Runner(c.First()), in.Machines.Steps, in.Addons)
	if err != nil {
		return nil, err
	}
	p.AddStage(c.First().Stage.Name, first.steps...)
	p.AddStage("", first.leftOver.Essential...)
	for _, t := range c.Transitions[1:] {
		later, err := buildStage(t, in.Runner(t), nil, Addons{})
		if err != nil {
			return nil, err
		}
		p.AddStage(t.Stage.Name, later.steps...)
	}
	p.AddStage("replace", plan.Sequence(in.Replacements...)...)
	p.AddStage("", first.leftOver.Others...)

	if len(p.Steps) == 1 && first.onlyCopies {
		p.Purpose = plan.CopyState
	}
	return p, p.Seal()
}
