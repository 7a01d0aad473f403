package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/failpoint"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// revisionStep names, for the fault harness, the work that comes before a plan's first step.
const revisionStep = "cluster/revision"

// Exclusively calls run, which carries out the approved plan, as the only run that changes the cluster.
//
// It locks the copies of the state in a fixed order, saves a new revision, and swaps the copies for that. From then on every
// other folder's state is out of date. The save comes before the swap, so a run that is killed in between is ahead of the
// copies and never behind them. A run that is refused here has changed nothing.
func (c *Copies) Exclusively(ctx context.Context, p *plan.Plan, run func(context.Context) error) error {
	running, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	held := c.newLock(running, lose)
	c.lock.Store(held)
	defer c.lock.Store(nil)

	err := c.begin(failpoint.In(running, revisionStep, ""), held, p)
	if err == nil {
		err = run(running)
	}
	if err == nil && p.Purpose == plan.Destroy {
		held.endRenewals()
		return nil
	}
	if err == nil {
		err = c.end(running, held)
	}
	held.release(ctx)

	switch cause := context.Cause(running); {
	case errors.Is(cause, ErrOutOfDate):
		return fail.Failed.Errorf("another run has taken the cluster over, so this one stopped: %w", cause)
	case errors.Is(err, infra.ErrTaken) && !c.Store.Exists():
		return fail.Refused.Errorf("%s", fail.Headline(err)).
			Then("run slipway destroy here, which removes only what this state made; " +
				"then fetch the other run's state, or run slipway recover")
	}
	return err
}

func (c *Copies) begin(ctx context.Context, held *lock, p *plan.Plan) error {
	failpoint.Reach(ctx, failpoint.Before)
	locked, err := c.lockAll(ctx, held, p)
	if err != nil {
		return err
	}
	if p.Purpose == plan.CopyState {
		// The state stays as it is, so no other folder falls behind.
		return nil
	}
	c.noteFile(p)
	isNew := !c.Store.Exists() && c.Attached == nil
	if isNew || p.Purpose == plan.Restore {
		// The plan's own steps make the first save.
		return nil
	}
	if err := c.Store.Update(ctx, func(*record.State) {}); err != nil {
		return err
	}
	failpoint.Reach(ctx, failpoint.Unstamped)
	if _, err := enough(p, locked, c.swapEach(ctx, locked)); err != nil {
		return err
	}
	failpoint.Reach(ctx, failpoint.After)
	return nil
}

// lockAll returns the replicas that the run is to swap before its first step.
func (c *Copies) lockAll(ctx context.Context, held *lock, p *plan.Plan) ([]*replica, error) {
	recorded, err := c.recorded(ctx)
	if err != nil {
		return nil, err
	}
	answeredForPlan := c.whoAnswered()
	read, unreachable, err := c.read(ctx, recorded)
	if err != nil {
		return nil, err
	}
	lost := func(r *replica) bool {
		return !slices.Contains(read, r) && slices.Contains(answeredForPlan, r.name) && !removes(p, r)
	}
	lostMajority := len(read) < etcd.Majority(len(recorded)) && slices.ContainsFunc(recorded, lost)
	lostAPI := c.Attached != nil && unreachable != nil
	if lostMajority || lostAPI {
		return nil, cannotLock(unreachable)
	}

	// A blank control plane has nothing to lock, and gets its copy from the plan's own steps.
	locking := slices.DeleteFunc(slices.Clone(read), func(r *replica) bool { return r.info().Serial == 0 })
	readAt := time.Now()
	var failures []error
	for _, r := range locking {
		err := held.acquire(ctx, r, readAt)
		if lostRace(err) || ctx.Err() != nil {
			return nil, err
		}
		failures = append(failures, err)
	}
	if c.Attached != nil && len(locking) == 0 && p.Purpose != plan.Destroy {
		// No step of its plan would write the first revision.
		return read, nil
	}
	return enough(p, locking, failures)
}

// enough returns the replicas on which some work has succeeded. It fails if another run has won, or if too few are left
// to keep another run out: no majority, and not all of those that the plan counts on.
func enough(p *plan.Plan, replicas []*replica, failures []error) (done []*replica, _ error) {
	var missed []error
	for i, err := range failures {
		switch {
		case lostRace(err):
			return nil, err
		case err == nil:
			done = append(done, replicas[i])
		case !removes(p, replicas[i]):
			missed = append(missed, errors.New(replicas[i].name+": "+fail.Headline(err)))
		}
	}
	if len(missed) > 0 && len(done) < etcd.Majority(len(replicas)) {
		return nil, cannotLock(errors.Join(missed...))
	}
	return done, nil
}

// removes reports whether the plan removes the control plane, which must stay possible however broken that is.
func removes(p *plan.Plan, r *replica) bool {
	return p.Purpose == plan.Destroy || slices.Contains(p.Removes, r.name)
}

func lostRace(err error) bool { return errors.Is(err, ErrOutOfDate) || fail.KindOf(err) == fail.Locked }

func cannotLock(cause error) error {
	return fail.Refused.Errorf("the cluster could not be locked against other runs, so nothing was changed: %v", cause).
		Then("check that it answers and that its control planes have free disk space, then run the command again")
}

// end brings the copies up to date after a plan that has no step for that, such as a reboot's.
// One that cannot be written is left for the next apply, since the command's own work is done.
func (c *Copies) end(ctx context.Context, held *lock) error {
	current := c.Store.Read().Revision()
	behind := slices.DeleteFunc(held.holding(), func(r *replica) bool { return r.info().Revision == current })
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	for i, err := range c.swapEach(ctx, behind) {
		if errors.Is(err, ErrOutOfDate) {
			return fail.Failed.Errorf("another run changed the cluster at the same time: %w", err)
		}
		if err != nil {
			c.Log.Warn("the copy of the state on " + behind[i].name + " is left for the next apply: " + fail.Headline(err))
		}
	}
	return nil
}
