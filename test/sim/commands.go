package sim

import (
	"context"
	"errors"
	"strings"
	"time"

	"slipway/internal/backup"
	"slipway/internal/backupstore"
	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/registry"
	"slipway/internal/report"
)

// This is the only file that calls package cluster. It does so as package cli does, and approves every plan.

// Command is one of slipway's, for World.Do, World.Try or World.Preview.
type Command struct {
	name    string
	options cluster.Options
	work    func(context.Context, *run, *cluster.Cluster) error
	// takesDown is set for a command that is meant to take the cluster out of service.
	takesDown bool
	kill      *killPoint
	// tamper edits each plan before it is shown, to test the invariants themselves.
	tamper func(*plan.Plan)
	// adjust edits the options, once they hold the simulated world.
	adjust func(*cluster.Options)
}

func (c Command) String() string { return "slipway " + c.name }

type composer func(context.Context) (*plan.Plan, error)

var changing = cluster.Options{UsesArtifacts: true, Write: true}

// withOnePlan returns a command that makes a plan and runs it.
func withOnePlan(name string, compose func(*cluster.Cluster, context.Context) (*plan.Plan, error)) Command {
	work := func(ctx context.Context, r *run, c *cluster.Cluster) error {
		_, err := r.carryOut(ctx, c, func(ctx context.Context) (*plan.Plan, error) { return compose(c, ctx) })
		return err
	}
	return Command{name: name, options: changing, work: work}
}

// Apply is slipway apply, with every removal allowed.
func Apply() Command {
	options := cluster.Options{UsesArtifacts: true, Write: true, AnyCluster: true, StateCheck: cluster.CheckInPlan}
	work := func(ctx context.Context, r *run, c *cluster.Cluster) error {
		p, err := r.carryOut(ctx, c, c.Plan)
		if err != nil {
			return err
		}
		return c.NoteApplied(ctx, p)
	}
	return Command{name: "apply", options: options, work: work}
}

// Replace is slipway replace.
func Replace(names ...string) Command {
	work := func(ctx context.Context, r *run, c *cluster.Cluster) error {
		replacement := c.Replace(names...)
		for {
			if _, err := r.carryOut(ctx, c, replacement.PlanRemoval); err != nil {
				return err
			}
			p, err := r.carryOut(ctx, c, replacement.PlanReturn)
			if err != nil && p != nil && ctx.Err() == nil {
				return errors.Join(err, replacement.AbandonReturn(ctx))
			}
			if err != nil {
				return err
			}
			if replacement.Done() {
				return c.KeepFile(ctx)
			}
		}
	}
	return Command{name: "replace " + strings.Join(names, " "), options: changing, work: work}
}

// Reboot is slipway reboot. Without names, it reboots every node.
func Reboot(names ...string) Command {
	return withOnePlan("reboot "+strings.Join(names, " "), func(c *cluster.Cluster, ctx context.Context) (*plan.Plan, error) {
		return c.PlanReboot(ctx, names, false)
	})
}

// Renew is slipway certs renew.
func Renew() Command { return withOnePlan("certs renew", (*cluster.Cluster).PlanRenewal) }

// Rotate is slipway rotate, for one of the cluster's keys.
func Rotate(kind pki.Kind) Command {
	return withOnePlan("rotate "+string(kind), func(c *cluster.Cluster, ctx context.Context) (*plan.Plan, error) {
		return c.PlanRotation(ctx, kind)
	})
}

// RotateLoginKey is slipway rotate login-key.
func RotateLoginKey() Command {
	return withOnePlan("rotate login-key", (*cluster.Cluster).PlanLoginRotation)
}

// Backup is slipway backup --overwrite.
func Backup(path string) Command {
	return BackupTo(backupstore.Destination{Location: path, Overwrite: true}, &backup.Result{})
}

// BackupTo is slipway backup with any flags. Its run fills in the result.
func BackupTo(to backupstore.Destination, result *backup.Result) Command {
	command := withOnePlan("backup", func(c *cluster.Cluster, ctx context.Context) (*plan.Plan, error) {
		return c.PlanBackup(ctx, to, result)
	})
	command.options = cluster.Options{Write: true, LeavesCluster: true}
	return command
}

// Restore is slipway restore.
func Restore(path string, givenUp ...string) Command {
	command := withOnePlan("restore", func(c *cluster.Cluster, ctx context.Context) (*plan.Plan, error) {
		return c.PlanRestore(ctx, backupstore.Source{Location: path}, givenUp)
	})
	command.takesDown = true
	return command
}

// Recover is slipway recover.
func Recover() Command {
	command := withOnePlan("recover", (*cluster.Cluster).PlanRecovery)
	command.options = cluster.Options{Write: true, LeavesCluster: true, AnyCluster: true}
	return command
}

// Destroy is slipway destroy.
func Destroy() Command {
	command := withOnePlan("destroy", (*cluster.Cluster).PlanDestroy)
	command.options = cluster.Options{Write: true, AnyCluster: true}
	command.takesDown = true
	return command
}

// Reading is a command that takes no lock and makes no plan, such as slipway kubeconfig.
func Reading(name string, work func(context.Context, *cluster.Cluster) error) Command {
	return Command{name: name, work: func(ctx context.Context, _ *run, c *cluster.Cluster) error { return work(ctx, c) }}
}

// Unplanned is Reading for a command that may write to the API, such as slipway join-token.
func Unplanned(name string, work func(context.Context, *cluster.Cluster) error) Command {
	return Command{name: name, work: func(ctx context.Context, r *run, c *cluster.Cluster) error {
		r.setPlanning(false)
		return work(ctx, c)
	}}
}

// WithOptions returns the command with other options. adjust may wrap or replace parts of the simulated world.
func (c Command) WithOptions(adjust func(*cluster.Options)) Command {
	c.adjust = adjust
	return c
}

// planCommand is slipway plan.
func planCommand() Command {
	command := withOnePlan("plan", (*cluster.Cluster).Plan)
	command.options = cluster.Options{UsesArtifacts: true, AnyCluster: true, StateCheck: cluster.CheckInPlan}
	return command
}

// TryStatus runs slipway status.
func (w *World) TryStatus() (status *report.Status, _ error) {
	w.t.Helper()
	work := func(ctx context.Context, _ *run, c *cluster.Cluster) (err error) {
		status, err = c.Status(ctx)
		return err
	}
	options := cluster.Options{AnyCluster: true, StateCheck: cluster.WarnOfOldState}
	result := w.Try(Command{name: "status", options: options, work: work})
	return status, result.Err
}

// Status is TryStatus for a report that must be given, healthy or not.
func (w *World) Status() *report.Status {
	w.t.Helper()
	status, err := w.TryStatus()
	if err != nil {
		w.fatalf("slipway status failed: %v", err)
	}
	return status
}

// onCluster opens the cluster and does the command's work.
func (r *run) onCluster(ctx context.Context, cfg *config.Cluster) error {
	options := r.command.options
	options.Log = r.logger()
	options.Now = time.Now
	options.World = cluster.World{
		Provider:  r.newProvider,
		Access:    r.newAccess,
		Artifacts: artifacts{r, registry.Distribution(cfg).Traits().Edition},
		Addons:    addons{r},
		State:     storage{r},
	}
	if r.command.adjust != nil {
		r.command.adjust(&options)
	}
	c, err := cluster.Open(ctx, cfg, options)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.CheckState(ctx); err != nil {
		return err
	}
	return r.command.work(ctx, r, c)
}

// carryOut makes a plan and runs it. It returns the plan unless that was refused, or only previewed.
func (r *run) carryOut(ctx context.Context, c *cluster.Cluster, compose composer) (*plan.Plan, error) {
	r.setPlanning(true)
	p, err := c.Compose(ctx, compose, false)
	if err != nil {
		return nil, err
	}
	r.show(p)
	if r.onlyPlans {
		return nil, errPreviewed
	}
	r.setPlanning(false)
	if p.Empty() {
		return p, nil
	}
	return p, c.Exclusively(ctx, p, func(ctx context.Context) error { return plan.Run(ctx, p, r.watch) })
}
