package apply

import (
	"context"

	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
)

// planAccessRepair returns the plan that restores SSH access to the nodes. Its last step sees whether anything else is due.
func planAccessRepair(env *ops.Env, survey *model.Survey, request Request) (*Result, error) {
	p, err := reconcile.AccessRepair(env.Spec, survey, func(ctx context.Context) error { return checkRest(ctx, env, request) })
	if err != nil {
		return nil, err
	}
	p.Basis, err = env.Basis(survey.State.UID, survey.State)
	return &Result{Plan: p, Survey: survey}, err
}

// checkRest plans again, and runs none of that plan. It fails unless all that is left is to copy the state.
func checkRest(ctx context.Context, env *ops.Env, request Request) error {
	env.HangUp()
	rest, err := Plan(ctx, env, request)
	switch {
	case err != nil:
		return fail.Failed.Errorf("the cloud's part is repaired, but planning the rest failed: %w", err)
	case rest.Plan.Empty():
		return nil
	case rest.Plan.Purpose == plan.CopyState:
		return env.Copies.SwapAll(ctx)
	}
	return fail.Failed.Errorf("the cloud's part is repaired, and there are changes that this plan could not show").Then("apply again")
}
