package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"slipway/internal/fail"
	"slipway/internal/failpoint"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// revisionStep names, for the fault harness, the work that comes before a plan's first step.
const revisionStep = "cluster/revision"

// Exclusively calls run, which carries out the approved plan, as the only run that changes the cluster.
//
// It locks the copies of the state in a fixed order, saves a new revision, and swaps the copies for that. From then on every
// other folder's state is out of date. The save comes before the swap, so a run that is killed in between is ahead of the
// copies and never behind them. A run that is refused here has changed nothing.
func (c *Cluster) Exclusively(ctx context.Context, p *plan.Plan, run func(context.Context) error) error {
	if c.options.LeavesCluster {
		return run(ctx)
	}
	running, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	lock := c.newLock(running, lose)
	c.copies.lock.Store(lock)
	defer c.copies.lock.Store(nil)

	err := c.beginChange(failpoint.In(running, revisionStep, ""), lock, p)
	if err == nil {
		err = run(running)
	}
	if err == nil && c.destroying {
		lock.endRenewals()
		return nil
	}
	if err == nil {
		err = c.endChange(running, lock)
	}
	lock.release(ctx)

	switch cause := context.Cause(running); {
	case errors.Is(cause, errOutOfDate):
		return fail.Failed.Errorf("another run has taken the cluster over, so this one stopped: %w", cause)
	case errors.Is(err, infra.ErrTaken) && !c.exists:
		return fail.Refused.Errorf("%s", headline(err)).
			Then("run slipway destroy here, which removes only what this state made; then fetch the other run's state, or run slipway recover")
	}
	return err
}

func (c *Cluster) beginChange(ctx context.Context, lock *clusterLock, p *plan.Plan) error {
	failpoint.Reach(ctx, failpoint.Before)
	copies, err := c.lockCopies(ctx, lock, p)
	if err != nil {
		return err
	}
	steps := plan.IDs(p.Steps)
	if slices.Equal(steps, []string{finalCopyStep}) {
		return nil // the state stays as it is, so no other folder falls behind
	}
	c.noteFile(p)
	// A new cluster's first step saves the state. So does a restore's, but only once etcd has accepted the snapshot.
	if !c.exists && !c.Attached() || slices.Contains(steps, restoredStep) {
		return nil
	}
	if err := c.ledger.write(ctx, func(*record) {}); err != nil {
		return err
	}
	failpoint.Reach(ctx, failpoint.Unstamped)
	if _, err := c.onEnough(p, copies, firstThenRest(copies, func(rc *remoteCopy) error { return c.swapCopy(ctx, rc) })); err != nil {
		return err
	}
	failpoint.Reach(ctx, failpoint.After)
	return nil
}

// lockCopies returns the copies that the run is to swap before its first step.
func (c *Cluster) lockCopies(ctx context.Context, lock *clusterLock, p *plan.Plan) ([]*remoteCopy, error) {
	recorded, err := c.recordedCopies(ctx)
	if err != nil {
		return nil, err
	}
	answeredForPlan := c.copies.whoAnswered()
	read, unreachable, err := c.readCopies(ctx, recorded)
	if err != nil {
		return nil, err
	}
	lost := func(rc *remoteCopy) bool {
		return !slices.Contains(read, rc) && slices.Contains(answeredForPlan, rc.name) && !c.givesUp(p, rc)
	}
	lostMajority := len(read) < majority(len(recorded)) && slices.ContainsFunc(recorded, lost)
	lostAPI := c.Attached() && unreachable != nil
	if lostMajority || lostAPI {
		return nil, cannotLock(unreachable)
	}
	// A blank control plane has nothing to lock, and gets its copy from the plan's own steps.
	blank := func(rc *remoteCopy) bool { return rc.info().Serial == 0 }
	locking := slices.DeleteFunc(slices.Clone(read), blank)
	readAt := time.Now()
	var failures []error
	for _, rc := range locking {
		err := lock.acquire(ctx, rc, readAt)
		if lostRace(err) || ctx.Err() != nil {
			return nil, err
		}
		failures = append(failures, err)
	}
	if c.Attached() && len(locking) == 0 && !c.destroying {
		return read, nil // no step of its plan would write the first revision
	}
	return c.onEnough(p, locking, failures)
}

// onEnough returns the copies on which some work has succeeded. It fails if another run has won, or if too few are left
// to keep another run out: no majority, and not all of those that the plan counts on.
func (c *Cluster) onEnough(p *plan.Plan, copies []*remoteCopy, failures []error) (done []*remoteCopy, _ error) {
	var missed []error
	for i, err := range failures {
		switch {
		case lostRace(err):
			return nil, err
		case err == nil:
			done = append(done, copies[i])
		case !c.givesUp(p, copies[i]):
			missed = append(missed, errors.New(copies[i].name+": "+headline(err)))
		}
	}
	if len(missed) > 0 && len(done) < majority(len(copies)) {
		return nil, cannotLock(errors.Join(missed...))
	}
	return done, nil
}

// givesUp reports whether the plan removes the control plane, which must stay possible however broken that is.
func (c *Cluster) givesUp(p *plan.Plan, rc *remoteCopy) bool {
	return c.destroying || slices.Contains(p.Removes, rc.name)
}

func lostRace(err error) bool { return errors.Is(err, errOutOfDate) || fail.KindOf(err) == fail.Locked }

func cannotLock(cause error) error {
	return fail.Refused.Errorf("the cluster could not be locked against other runs, so nothing was changed: %v", cause).
		Then("check that it answers and that its control planes have free disk space, then run the command again")
}

// endChange brings the copies up to date after a plan that has no step for that, such as a reboot's.
// One that cannot be written is left for the next apply, since the command's own work is done.
func (c *Cluster) endChange(ctx context.Context, lock *clusterLock) error {
	current := c.ledger.read().revision()
	behind := slices.DeleteFunc(lock.holding(), func(rc *remoteCopy) bool { return rc.info().Revision == current })
	ctx, cancel := context.WithTimeout(ctx, copyReadLimit)
	defer cancel()
	for i, err := range firstThenRest(behind, func(rc *remoteCopy) error { return c.swapCopy(ctx, rc) }) {
		if errors.Is(err, errOutOfDate) {
			return fail.Failed.Errorf("another run changed the cluster at the same time: %w", err)
		}
		if err != nil {
			c.options.Log.Warn("the copy of the state on " + behind[i].name + " is left for the next apply: " + headline(err))
		}
	}
	return nil
}
