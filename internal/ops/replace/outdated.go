package replace

import (
	"context"

	"slipway/internal/apply"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
)

// Outdated returns the function of apply's step for one outdated machine. It does what slipway replace does,
// but only within the bounds that the step showed.
func Outdated(env *ops.Env) func(context.Context, reconcile.Replacement) error {
	return func(ctx context.Context, bounds reconcile.Replacement) error {
		if bounds.Live {
			r := New(env, bounds.Node)
			r.approved = &bounds.Claims
			if err := runWithin(ctx, env, bounds, r.PlanRemoval); err != nil {
				return err
			}
		}
		return runWithin(ctx, env, bounds, func(ctx context.Context) (*plan.Plan, error) {
			// A worker that has joined by itself meanwhile is left for the next apply.
			result, err := apply.Plan(ctx, env, apply.Request{})
			if err != nil {
				return nil, err
			}
			return result.Plan, nil
		})
	}
}

func runWithin(ctx context.Context, env *ops.Env, bounds reconcile.Replacement, compose func(context.Context) (*plan.Plan, error)) error {
	env.HangUp()
	p, err := compose(ctx)
	if err != nil {
		return err
	}
	if err := bounds.Check(p, env.Store.Read()); err != nil {
		return err
	}
	return plan.RunWithin(ctx, p)
}
