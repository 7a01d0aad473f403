// Package destroy plans slipway destroy.
package destroy

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
)

// Plan returns the steps that remove the cluster. The state goes last, so a killed run can be repeated.
func Plan(ctx context.Context, env *ops.Env) (*plan.Plan, error) {
	p := &plan.Plan{Cluster: env.Config.Name, Purpose: plan.Destroy}
	if !env.Store.Exists() {
		return p, nil
	}
	remove, summary := removeMachines, "delete the state, with the CAs and keys"
	p.Headline = "Destroys the cluster, with all its data and keys"
	if env.Attached != nil {
		p.Headline = "Removes what slipway has installed, and leaves the cluster"
		remove, summary = removeAddons, "delete the state"
	}
	if err := remove(ctx, env, p); err != nil {
		return nil, err
	}
	p.AddStage("", plan.Step{
		ID: reconcile.StateStep, Summary: summary,
		Changes: []plan.Change{{Action: plan.Delete, Subject: env.Store.Location()}},
		Next:    "destroy again",
		Run:     env.Store.File.Delete,
	})
	return p, p.Seal()
}

func removeAddons(ctx context.Context, env *ops.Env, p *plan.Plan) error {
	work, err := env.Attached.PlanRemoval(ctx)
	if err != nil {
		return err
	}
	p.Add(work.Steps...)
	work.Describe(p)
	return nil
}

// removeMachines returns the steps that remove the machines. The add-ons need no steps, since they go with the machines.
func removeMachines(ctx context.Context, env *ops.Env, p *plan.Plan) error {
	teardown, err := env.Provider.Teardown(ctx)
	if err != nil {
		return err
	}
	var workers, hosts []plan.Step
	if sketch := env.Sketch(); sketch.Provided.UserOwned || len(sketch.SelfJoined) > 0 {
		look, err := env.Observer().Machines(ctx, observe.Query{})
		if err != nil {
			return err
		}
		workers, p.Warnings = selfJoinedSteps(ctx, env, look.Inventory)
		hosts = hostSteps(env, look.Inventory)
	}
	// Workers that joined by themselves go first, since they are reached through the control planes.
	p.Add(plan.Groups(workers, hosts, teardown.Steps)...)
	p.Warnings = append(p.Warnings, teardown.Warnings...)
	p.Price = teardown.Price
	p.Kept = teardown.Kept
	return nil
}

// hostSteps clean each of the user's hosts on record, in the file or not.
// Those in trouble come last, so that their failure does not cancel the work on the others.
func hostSteps(env *ops.Env, inv *model.Inventory) []plan.Step {
	if !inv.Provided.UserOwned {
		return nil
	}
	run := env.NewRunner()
	var healthy, troubled []plan.Step
	for _, name := range slices.Sorted(maps.Keys(inv.State.Infra.Machines)) {
		if inv.Provided.Machines[name].Trouble == nil {
			healthy = append(healthy, reconcile.Uninstall(run, name))
		} else {
			troubled = append(troubled, reconcile.Uninstall(run, name))
		}
	}
	return plan.Groups(healthy, troubled)
}

// selfJoinedSteps clean the adopted workers. Those come and go, so one that does not answer is only a warning.
func selfJoinedSteps(ctx context.Context, env *ops.Env, inv *model.Inventory) (steps []plan.Step, warnings []string) {
	names := slices.Sorted(maps.Keys(inv.SelfJoined))
	run, unreachable := env.NewRunner(), env.Remote.Unreachable(ctx, names)
	for _, name := range names {
		if slices.Contains(unreachable, name) {
			warnings = append(warnings, name+" joined by itself and does not answer, so it keeps what slipway installed")
		} else {
			steps = append(steps, reconcile.Uninstall(run, name))
		}
	}
	return steps, warnings
}
