package ops

import (
	"context"
	"fmt"

	"slipway/internal/backup"
	"slipway/internal/backupstore"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
)

// PlanBackup returns the step that writes a backup. Its run fills in the result.
func (e *Env) PlanBackup(ctx context.Context, to backupstore.Destination, result *backup.Result) (*plan.Plan, error) {
	if err := e.RequireOperable(); err != nil {
		return nil, err
	}
	taker := e.Backups()
	target, err := taker.Prepare(ctx, to)
	if err != nil {
		return nil, err
	}
	if err := e.Connect(ctx); err != nil {
		return nil, err
	}
	step := reconcile.Backup(target.String(), func(ctx context.Context) (err error) {
		*result, err = taker.Take(ctx, target, e.Spec.Distro.Restore().DataFile())
		return err
	})
	if to.Keep > 0 {
		detail := fmt.Sprintf("any of this cluster's beyond the newest %d, once the new one is verified", to.Keep)
		step.Changes = append(step.Changes, plan.Change{Action: plan.Delete, Subject: "older backups there", Detail: detail})
	}
	p := &plan.Plan{Cluster: e.Config.Name}
	p.Add(step)
	return p, p.Seal()
}
