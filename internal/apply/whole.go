package apply

import (
	"bytes"
	"cmp"
	"context"

	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
)

// PlanWhole calls Plan for the whole file, with its add-ons and security upgrades, as slipway plan and slipway apply do.
// replace is called during the run, for each outdated machine.
func PlanWhole(ctx context.Context, env *ops.Env, replace func(context.Context, reconcile.Replacement) error) (*plan.Plan, error) {
	if err := cmp.Or(env.RequireValid(), env.RequireNotRestoring()); err != nil {
		return nil, err
	}
	git, patch, err := env.Addons.PlanGit(ctx)
	if err != nil {
		return nil, err
	}
	if env.Attached != nil {
		return env.Attached.Plan(ctx, git, patch)
	}
	result, err := Plan(ctx, env, Request{
		Query: observe.Query{ReviewWorkers: true}, Patch: patch, SecurityUpgrades: true, Git: &git, Replace: replace,
	})
	if err != nil {
		return nil, err
	}
	return result.Plan, nil
}

// NoteApplied is called once a plan has run. If the plan covered the whole file, it stores the file in the state.
func NoteApplied(ctx context.Context, env *ops.Env, p *plan.Plan) error {
	env.Store.File.NoteSeen(env.Store.Read().Files.Run)
	if p.Partial || env.Attached != nil {
		return nil
	}
	return KeepFile(ctx, env)
}

// KeepFile stores the file as the one that every node runs, for backups and rehearsals.
func KeepFile(ctx context.Context, env *ops.Env) error {
	if bytes.Equal(env.Store.Read().Applied, env.Config.Text) {
		return nil
	}
	return env.Store.Annotate(ctx, func(st *record.State) { st.Applied = env.Config.Text })
}
