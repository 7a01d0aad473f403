package cluster

import (
	"context"

	"slipway/internal/plan"
)

// PlanDestroy returns the steps that remove the cluster. The state goes last, so a killed run can be repeated.
func (c *Cluster) PlanDestroy(ctx context.Context) (*plan.Plan, error) {
	result := &plan.Plan{Cluster: c.Name()}
	if !c.exists {
		return result, nil
	}
	steps, err := c.provider.Teardown(ctx)
	if err != nil {
		return nil, err
	}
	forget := plan.Step{
		ID: recordStep, Summary: "delete the state, with the CAs and keys",
		Changes: []plan.Change{{Action: plan.Delete, Subject: c.StateLocation()}},
		Next:    "destroy again", Run: c.ledger.store.Delete,
	}
	for _, step := range steps {
		forget.After = append(forget.After, step.ID)
	}
	result.Add(append(steps, forget)...)
	return result, result.Seal()
}
