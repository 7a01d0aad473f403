package cluster

import (
	"context"

	"slipway/internal/apply"
	"slipway/internal/backup"
	"slipway/internal/backupstore"
	"slipway/internal/ops/destroy"
	"slipway/internal/ops/reboot"
	"slipway/internal/ops/recovery"
	"slipway/internal/ops/replace"
	"slipway/internal/ops/restore"
	"slipway/internal/ops/rotate"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// This file has the commands that change a cluster. Only NoteApplied and KeepFile save anything; the others return plans.

// Plan returns every step between the cluster as it is and the file.
func (c *Cluster) Plan(ctx context.Context) (*plan.Plan, error) {
	return apply.PlanWhole(ctx, c.env, replace.Outdated(c.env))
}

// NoteApplied records that a plan from Plan has run.
func (c *Cluster) NoteApplied(ctx context.Context, p *plan.Plan) error {
	return apply.NoteApplied(ctx, c.env, p)
}

// KeepFile stores the file as the one that every node runs, for backups and rehearsals.
func (c *Cluster) KeepFile(ctx context.Context) error { return apply.KeepFile(ctx, c.env) }

// Replace starts a replacement of the nodes.
func (c *Cluster) Replace(names ...string) *replace.Replacement { return replace.New(c.env, names...) }

// PlanReboot returns the steps that reboot the named nodes, or all, in turn.
func (c *Cluster) PlanReboot(ctx context.Context, names []string, ifRequired bool) (*plan.Plan, error) {
	return reboot.Plan(ctx, c.env, names, ifRequired)
}

// PlanRenewal returns the steps that issue every certificate again.
func (c *Cluster) PlanRenewal(ctx context.Context) (*plan.Plan, error) {
	return rotate.PlanRenewal(ctx, c.env)
}

// PlanRotation returns the steps that replace keys of one kind.
func (c *Cluster) PlanRotation(ctx context.Context, kind pki.Kind) (*plan.Plan, error) {
	return rotate.Plan(ctx, c.env, kind)
}

// PlanLoginRotation returns the steps that replace slipway's SSH login key.
func (c *Cluster) PlanLoginRotation(ctx context.Context) (*plan.Plan, error) {
	return rotate.PlanLoginKey(ctx, c.env)
}

// PlanBackup returns the step that writes a backup. Its run fills in the result.
func (c *Cluster) PlanBackup(ctx context.Context, to backupstore.Destination, result *backup.Result) (*plan.Plan, error) {
	return c.env.PlanBackup(ctx, to, result)
}

// PlanRestore returns the steps that bring the cluster up on a backup's data.
// givenUp names recorded nodes whose machines the user no longer counts on.
func (c *Cluster) PlanRestore(ctx context.Context, from backupstore.Source, givenUp []string) (*plan.Plan, error) {
	return restore.Plan(ctx, c.env, from, givenUp)
}

// PlanRecovery returns the step that writes a lost state again.
func (c *Cluster) PlanRecovery(ctx context.Context) (*plan.Plan, error) {
	return recovery.Plan(ctx, c.env)
}

// PlanDestroy returns the steps that remove the cluster.
func (c *Cluster) PlanDestroy(ctx context.Context) (*plan.Plan, error) {
	return destroy.Plan(ctx, c.env)
}
