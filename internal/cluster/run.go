package cluster

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/replica"
)

// A command calls this file's methods in this order: CheckState, Compose and, once the user has approved the plan, Exclusively.

// StateCheck says how a command makes sure that its state is the newest.
type StateCheck int

const (
	// RefuseOldState asks the control planes before the command begins.
	RefuseOldState StateCheck = iota
	// WarnOfOldState is for diagnosis, which must stay possible with any state.
	WarnOfOldState
	// CheckInPlan leaves the check to Plan, which reads the control planes anyway.
	CheckInPlan
)

func (c *Cluster) checksInPlan() bool { return c.options.StateCheck == CheckInPlan && !c.Attached() }

// CheckState refuses a state that is not the newest. Where the cluster cannot be asked, it warns and lets the command go on.
func (c *Cluster) CheckState(ctx context.Context) error {
	if !c.env.Store.Exists() || c.checksInPlan() {
		return nil
	}
	err := c.env.CheckCopies(ctx)
	stale := errors.Is(err, replica.ErrOutOfDate)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case stale && c.options.StateCheck == WarnOfOldState:
		c.env.Log.Warn(fail.Headline(err))
	case stale:
		return err
	case err != nil && c.env.Copies.Unchecked():
		c.env.Log.Warn(c.uncheckedWarning() + ": " + fail.Headline(err))
	}
	return nil
}

func (c *Cluster) uncheckedWarning() string {
	return "could not check that " + c.StateLocation() + " is the newest state"
}

// Compose makes a plan, and adds what the user must know about the state before approving it.
// revert allows a plan that goes back to an earlier cluster file.
func (c *Cluster) Compose(ctx context.Context, compose func(context.Context) (*plan.Plan, error), revert bool) (*plan.Plan, error) {
	// To make a plan is only to read.
	p, err := compose(host.WithReadLimit(ctx, host.ReadLimit))
	unchecked := c.checksInPlan() && c.env.Copies.Unchecked()
	if unchecked && (err == nil || fail.KindOf(err) != fail.Invalid) {
		// An old state can cause other errors first, such as a host key that seems to have changed.
		if refusal := c.env.CheckCopies(ctx); errors.Is(refusal, replica.ErrOutOfDate) {
			return nil, refusal
		}
	}
	if err != nil {
		return nil, err
	}
	if unchecked {
		p.Warnings = append(p.Warnings, c.uncheckedWarning()+", because no control plane's copy of it could be read")
	}
	fileWarnings, err := c.env.Copies.CheckFile(p, revert)
	p.Warnings = slices.Concat(p.Warnings, c.env.RecipientWarnings(p, !c.options.LeavesCluster), fileWarnings)
	return p, err
}

// Exclusively calls run, which carries out the approved plan, as the only run that changes the cluster.
func (c *Cluster) Exclusively(ctx context.Context, p *plan.Plan, run func(context.Context) error) error {
	if c.options.LeavesCluster {
		return run(ctx)
	}
	return c.env.Copies.Exclusively(ctx, p, run)
}
