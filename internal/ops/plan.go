package ops

import (
	"context"

	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/rollout"
)

// Steps turns a comparison into a plan that the runner carries out.
func (e *Env) Steps(c *reconcile.Comparison, run *rollout.Runner, inputs reconcile.Inputs) (*plan.Plan, error) {
	inputs.Runner = func(t *model.Transition) reconcile.Runner { return run.Stage(t) }
	p, err := reconcile.Plan(c, inputs)
	if err != nil {
		return nil, err
	}
	p.Basis, err = e.Basis(c.First().Draft.UID, c.First().Before)
	return p, err
}

// Basis identifies the file and the state that a plan is made from.
func (e *Env) Basis(uid string, st *record.State) (string, error) {
	keys, err := e.Config.PublicKeys()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, key := range keys {
		lines = append(lines, host.KeyLine(key))
	}
	return model.Basis(e.Config, lines, uid, st)
}

// PlanLeftOver returns a plan that only copies the state to the control planes, if an earlier run of the command was cut short
// just before that step, and otherwise nil. It is for commands that would do all their work again if repeated.
func (e *Env) PlanLeftOver(ctx context.Context, command string, inv *model.Inventory, layout *infra.Layout) (*plan.Plan, error) {
	if !inv.State.JustEnded(command) {
		return nil, nil
	}
	observer := e.Observer()
	snapshot, err := observer.Nodes(ctx, inv, model.Stage{Layout: layout, Versions: inv.State.Versions}, remote.QuickLogin)
	if err != nil {
		return nil, err
	}
	if err := observer.CheckState(snapshot); err != nil {
		return nil, err
	}
	drift, err := snapshot.CopyDrift()
	if err != nil || len(drift) == 0 {
		return nil, err
	}
	p := &plan.Plan{
		Cluster: e.Config.Name, Purpose: plan.CopyState,
		Warnings: []string{"this only finishes an earlier " + command + "; to start another, run it again afterwards"},
	}
	p.Add(reconcile.FinalCopy(drift, e.NewRunner().Stage(model.Idle(snapshot)).CopyState))
	return p, p.Seal()
}
