package cluster

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/plan"
)

// PlanDestroy returns the steps that remove the cluster. The state goes last, so a killed run can be repeated.
func (c *Cluster) PlanDestroy(ctx context.Context) (*plan.Plan, error) {
	result := &plan.Plan{Cluster: c.Name()}
	if !c.exists {
		return result, nil
	}
	c.destroying = true
	remove, summary := c.teardownSteps, "delete the state, with the CAs and keys"
	if c.Attached() {
		remove, summary = c.detachSteps, "delete the state"
	}
	if err := remove(ctx, result); err != nil {
		return nil, err
	}
	result.Add(plan.Step{
		ID: recordStep, Summary: summary, Changes: []plan.Change{{Action: plan.Delete, Subject: c.StateLocation()}},
		Next: "destroy again", Run: c.ledger.store.Delete, After: plan.IDs(result.Steps),
	})
	return result, result.Seal()
}

// teardownSteps leave the add-ons to go with the machines.
func (c *Cluster) teardownSteps(ctx context.Context, result *plan.Plan) error {
	changes, err := c.provider.Teardown(ctx)
	if err != nil {
		return err
	}
	c.provided.changes = *changes
	steps := changes.Steps
	if c.sketch().UserOwned {
		leaving, err := c.uninstallSteps(ctx)
		if err != nil {
			return err
		}
		for i := range steps {
			steps[i].After = append(steps[i].After, plan.IDs(leaving)...)
		}
		steps = append(leaving, steps...)
	}
	adopted, warnings, err := c.releaseSteps(ctx)
	if err != nil {
		return err
	}
	for i := range steps {
		// Adopted workers are reached through the control planes.
		steps[i].After = append(steps[i].After, plan.IDs(adopted)...)
	}
	result.Steps, result.Warnings = append(adopted, steps...), warnings
	c.bill(result)
	return nil
}

// uninstallSteps covers every host on record, in the file or not. Those in trouble come last,
// so that their failure does not cancel the work on the others.
func (c *Cluster) uninstallSteps(ctx context.Context) ([]plan.Step, error) {
	layout, err := c.observeMachines(ctx)
	if err != nil {
		return nil, err
	}
	var first, last []plan.Step
	for _, name := range slices.Sorted(maps.Keys(c.ledger.read().Infra.Machines)) {
		if layout.Machines[name].Trouble != nil {
			last = append(last, c.uninstallStep(name))
		} else {
			first = append(first, c.uninstallStep(name))
		}
	}
	for i := range last {
		last[i].After = plan.IDs(first)
	}
	return append(first, last...), nil
}

// releaseSteps covers the adopted workers. Those come and go, so one that does not answer is only a warning.
func (c *Cluster) releaseSteps(ctx context.Context) (steps []plan.Step, warnings []string, _ error) {
	if len(c.adopted) == 0 {
		return nil, nil, nil
	}
	if _, err := c.observeProvided(ctx); err != nil {
		return nil, nil, err
	}
	names := slices.Sorted(maps.Keys(c.adopted))
	for i, silent := range c.silent(ctx, names) {
		if silent {
			warnings = append(warnings, names[i]+" joined by itself and does not answer, so it keeps what slipway installed")
		} else {
			steps = append(steps, c.uninstallStep(names[i]))
		}
	}
	return steps, warnings, nil
}
