// Package apply plans the steps that make a cluster match its file. slipway plan prints that plan, and slipway apply runs it.
package apply

import (
	"context"

	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
)

// Request says what a plan covers. The zero value covers only the changes that can be made to nodes in place.
type Request struct {
	observe.Query
	// Patch is saved by the plan's first step.
	Patch record.Patch
	// SecurityUpgrades raises each version to its floor: the oldest release that has the known security fixes.
	SecurityUpgrades bool
	// Git is set if the plan covers the add-ons. It is how GitOps is to log in.
	Git *record.GitAccess
	// Replace replaces one outdated machine. If it is nil, the plan has no steps to replace any.
	Replace func(context.Context, reconcile.Replacement) error
}

// replaced returns the outdated machines that the plan replaces.
func (r Request) replaced(survey *model.Survey) model.Replacements {
	if r.Replace == nil {
		return model.Replacements{}
	}
	return survey.Replacements
}

// Result is a plan, with what it was made from.
type Result struct {
	Plan   *plan.Plan
	Survey *model.Survey
	// Comparison is nil for a plan that only restores access to the nodes.
	Comparison *reconcile.Comparison
}

// Plan returns every step between the cluster as it is and the file. It changes nothing.
func Plan(ctx context.Context, env *ops.Env, request Request) (*Result, error) {
	observer, run := env.Observer(), env.NewRunner()

	// 1. Observe which machines and Nodes exist, and which versions can be had.
	survey, err := observer.Survey(ctx, observe.SurveyRequest{
		Query: request.Query, SecurityUpgrades: request.SecurityUpgrades, Join: run.JoinConfig,
	})
	if err != nil {
		return nil, err
	}
	if len(survey.Blocked) > 0 {
		return planAccessRepair(env, survey, request)
	}

	// 2. Decide the stages: add and repair, then remove, then upgrade.
	stages, err := lifecycle.Stages(env.Spec, survey, request.Patch)
	if err != nil {
		return nil, err
	}

	// 3. Observe the files and services of each node, and the API's objects, as far as the first stage concerns them.
	snapshot, err := observer.Snapshot(ctx, survey.Inventory, stages[0])
	if err != nil {
		return nil, err
	}

	// 4. Compare that with the stages, and refuse what cannot be done.
	comparison, err := reconcile.Compare(snapshot, stages...)
	if err != nil {
		return nil, err
	}
	if err := env.Supply.Check(ctx, comparison.Artifacts()); err != nil {
		return nil, err
	}
	addons := observeAddons(ctx, env, survey, snapshot, request.Git)

	// 5. Turn the differences into steps. Each calls the runner, when plan.Run gets to it. Refuse a drain that cannot end.
	p, err := steps(env, survey, comparison, addons, run, request)
	if err != nil {
		return nil, err
	}
	if err := env.CheckDrains(ctx, survey.Inventory, p, request.replaced(survey).Live...); err != nil {
		return nil, err
	}
	return &Result{Plan: p, Survey: survey, Comparison: comparison}, nil
}
