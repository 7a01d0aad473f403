package ops

import (
	"cmp"
	"context"

	"slipway/internal/plan"
	"slipway/internal/reconcile"
)

// PlanBackup returns the step that writes a backup.
func (e *Env) PlanBackup(ctx context.Context, path string, overwrite bool) (*plan.Plan, error) {
	taker := e.Backups()
	if err := cmp.Or(e.RequireOperable(), taker.CheckPath(path, overwrite)); err != nil {
		return nil, err
	}
	if err := e.Connect(ctx); err != nil {
		return nil, err
	}
	p := &plan.Plan{Cluster: e.Config.Name}
	p.Add(reconcile.Backup(path, func(ctx context.Context) error { return taker.Take(ctx, path, overwrite) }))
	return p, p.Seal()
}
