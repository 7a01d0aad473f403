// Package rotate plans the commands that change only keys: slipway rotate and slipway certs renew.
package rotate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/remote"
	"slipway/internal/rollout"
)

// shape is the cluster's present nodes and versions, which these commands keep.
type shape struct {
	env *ops.Env
	inv *model.Inventory
	// stage is that shape, with no change to any key.
	stage    model.Stage
	machines *infra.Changes
	run      *rollout.Runner
	warnings []string
}

// observeShape refuses while the file has nodes or versions that are not applied.
func observeShape(ctx context.Context, env *ops.Env) (*shape, error) {
	if err := cmp.Or(env.RequireOperable(), env.RequireValid()); err != nil {
		return nil, err
	}
	look, err := env.Observer().Inventory(ctx, observe.Query{ReviewWorkers: true})
	if err != nil {
		return nil, err
	}
	env.Observer().SkipIfAsked(ctx, look.Inventory)
	s := &shape{env: env, inv: look.Inventory, run: env.NewRunner(), warnings: look.Warnings}
	s.stage.Layout = look.Layout(env.Spec)
	if err := lifecycle.CheckShape(env.Spec, s.inv, s.stage.Layout); err != nil {
		return nil, err
	}
	s.stage.Versions, err = env.Supply.Resolve(ctx, look.State)
	if err != nil {
		return nil, err
	}
	if err := lifecycle.RequireNoPendingChanges(s.inv, s.stage.Versions); err != nil {
		return nil, err
	}
	s.machines, err = look.Provider.Plan(ctx, infra.Inputs{Skip: s.inv.SkippedNames(), Join: s.run.JoinConfig})
	return s, err
}

// skipWorkersAfterExpiry goes on without the workers that do not answer, even unasked, once certificates have expired:
// removing one takes the API, which is away until this has run.
func (s *shape) skipWorkersAfterExpiry(ctx context.Context) {
	if !s.inv.State.CertsExpired(s.inv.Now) {
		return
	}
	s.env.Observer().Skip(ctx, s.inv, func(n config.Node) bool {
		willBeStarted := s.stage.Layout.Machines[n.Name].Status == infra.Stopped
		return !willBeStarted && !n.Has(config.ControlPlane) && !n.Has(config.Etcd)
	})
}

// plan returns the steps through the stages, each of which is s.stage with some change.
func (s *shape) plan(ctx context.Context, stages ...model.Stage) (*plan.Plan, error) {
	snapshot, err := s.env.Observer().Snapshot(ctx, s.inv, stages[0])
	if err != nil {
		return nil, err
	}
	comparison, err := reconcile.Compare(snapshot, stages...)
	if err != nil {
		return nil, err
	}
	if err := s.env.Supply.Check(ctx, comparison.Artifacts()); err != nil {
		return nil, err
	}
	p, err := s.env.Steps(comparison, s.run, reconcile.Inputs{Machines: s.machines})
	if err != nil {
		return nil, err
	}
	p.Warnings = append(p.Warnings, s.warnings...)
	return p, s.env.CheckDrains(ctx, s.inv, p)
}

// requireAPIServers refuses to rotate a key that every API server holds while a control plane is skipped.
// Its API server would start again with only the old key, and serve as if nothing were wrong.
func (s *shape) requireAPIServers(kind pki.Kind) error {
	if kind == pki.CAs || len(s.inv.SkippedWith(config.ControlPlane)) == 0 {
		return nil
	}
	return lifecycle.RefuseWithoutServers(s.inv, "the "+lifecycle.KeysOf(kind)+" cannot be rotated")
}

// unmanagedWarnings names the Nodes that a rotation cannot reach, and what that does to them.
func (s *shape) unmanagedWarnings(effect string) []string {
	unmanaged := slices.DeleteFunc(slices.Sorted(maps.Keys(s.inv.APINodes)), func(name string) bool {
		return s.inv.IsSelfJoined(name) || s.inv.State.HasNode(name)
	})
	if len(unmanaged) == 0 {
		return nil
	}
	return []string{"these Nodes are not slipway's, so " + effect + ": " + strings.Join(unmanaged, ", ")}
}

// stageSteps makes the steps that come before or after one stage of a rotation.
type stageSteps struct {
	env *ops.Env
	*model.Transition
}

// around adapts one of stageSteps' methods for model.Stage's OpeningSteps and ClosingSteps.
func (s *shape) around(steps func(stageSteps) []plan.Step) func(*model.Transition) []plan.Step {
	return func(t *model.Transition) []plan.Step { return steps(stageSteps{s.env, t}) }
}

// withAPI repeats work against whichever of the stage's API servers is ready.
func (s stageSteps) withAPI(ctx context.Context, what string, work func(context.Context, remote.Server) error) error {
	return s.env.Remote.WithAPI(ctx, s.APIServers(), what, work)
}

// again is the advice of a rotation's step.
func again(remedy string, kind pki.Kind) string {
	return fmt.Sprintf("%s, then run slipway rotate %s again", remedy, kind)
}
