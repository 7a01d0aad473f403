package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// copyReadLimit bounds the wait for control planes that neither answer nor refuse.
const copyReadLimit = 10 * time.Second

// StateCheck says how a command makes sure that its state is the newest.
type StateCheck int

const (
	// RefuseOldState asks the control planes before the command begins.
	RefuseOldState StateCheck = iota
	// WarnOfOldState is for diagnosis, which must stay possible with any state.
	WarnOfOldState
	// CheckInPlan leaves it to Plan, which reads the control planes anyway.
	CheckInPlan
)

// CheckState refuses a state that is not the newest. Where the cluster cannot be asked, it warns and lets the command go on.
func (c *Cluster) CheckState(ctx context.Context) error {
	if !c.exists || c.options.StateCheck == CheckInPlan && !c.Attached() {
		return nil
	}
	var err error
	if !c.Attached() {
		err = c.attach(ctx)
	}
	if err == nil {
		err = c.compareCopies(ctx)
	}
	stale := errors.Is(err, errOutOfDate)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case stale && c.options.StateCheck == WarnOfOldState:
		c.options.Log.Warn(headline(err))
	case stale:
		return err
	case err != nil && c.hasRun():
		c.options.Log.Warn(c.uncheckedWarning() + ": " + headline(err))
	}
	return nil
}

// hasRun reports whether the cluster has got far enough for its control planes to be expected to answer.
func (c *Cluster) hasRun() bool {
	r := c.ledger.read()
	return r.holdsData() || r.Attached.ID != ""
}

func (c *Cluster) uncheckedWarning() string {
	return "could not check that " + c.StateLocation() + " is the newest state"
}

// compareCopies fails if the state is out of date, or if there should be copies and none could be compared with it.
func (c *Cluster) compareCopies(ctx context.Context) error {
	recorded, err := c.recordedCopies(ctx)
	if err != nil {
		return err
	}
	_, unreachable, outOfDate := c.readCopies(ctx, recorded)
	if outOfDate != nil || c.copies.compared.Load() {
		return outOfDate
	}
	if c.Attached() || !c.hasRun() {
		return unreachable
	}
	if err := c.refuseRetiredLogin(recorded); err != nil {
		return err
	}
	return cmp.Or(c.refuseUnseenRuns(ctx), unreachable, errors.New("no control plane holds a copy of it"))
}

// Compose makes a plan, and adds what the user must know about the state before approving it.
// revert allows a plan that goes back to an earlier cluster file.
func (c *Cluster) Compose(ctx context.Context, compose func(context.Context) (*plan.Plan, error), revert bool) (*plan.Plan, error) {
	p, err := compose(ctx)
	unchecked := c.options.StateCheck == CheckInPlan && !c.Attached() && c.hasRun() && !c.copies.compared.Load()
	if unchecked && (err == nil || fail.KindOf(err) != fail.Invalid) {
		// An old state can cause other errors first, such as a host key that seems to have changed.
		if refusal := c.compareCopies(ctx); errors.Is(refusal, errOutOfDate) {
			return nil, refusal
		}
	}
	if err != nil {
		return nil, err
	}
	if unchecked {
		p.Warnings = append(p.Warnings, c.uncheckedWarning()+", because no control plane's copy of it could be read")
	}
	p.Warnings = append(p.Warnings, c.recipientWarnings(p)...)
	return p, c.refuseOldFile(p, revert)
}

// readCopies returns those that answer, in order, and why the others did not. It refuses a state that is out of date.
// Once a majority has answered, the others get only a moment more, so one that is down does not slow every command.
func (c *Cluster) readCopies(ctx context.Context, recorded []*remoteCopy) (read []*remoteCopy, unreachable, outOfDate error) {
	asking, stop := c.limitUnlessPrompting(ctx, copyReadLimit)
	defer stop()
	var answers atomic.Int32
	problems := make([]error, len(recorded))
	_ = eachAt(recorded, func(i int, rc *remoteCopy) error {
		problems[i] = rc.refresh(asking)
		if problems[i] == nil && int(answers.Add(1)) == majority(len(recorded)) {
			time.AfterFunc(headStart, stop)
		}
		return nil
	})
	var causes []string
	for i, rc := range recorded {
		switch {
		case problems[i] != nil:
			causes = append(causes, rc.name+": "+headline(problems[i]))
		case !c.foreign(rc.info()):
			if err := c.compareRevision(rc.name, rc.info().Revision); err != nil {
				return nil, nil, err
			}
			read = append(read, rc)
		}
	}
	if len(causes) > 0 {
		unreachable = errors.New(strings.Join(causes, "; "))
	}
	return read, unreachable, nil
}

func majority(of int) int { return of/2 + 1 }

// limitUnlessPrompting is context.WithTimeout, but starts again if the user was asked for a password meanwhile.
func (c *Cluster) limitUnlessPrompting(parent context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for {
			answered := c.prompts.answered.Load()
			select {
			case <-ctx.Done():
				return
			case <-time.After(limit):
			}
			// A prompt that was open at any time during the wait makes asked the greater.
			if c.prompts.asked.Load() == answered {
				cancel(fmt.Errorf("no answer in %s", limit))
			}
		}
	}()
	return ctx, func() { cancel(errors.New("it was slow to answer")) }
}

// promptCounts says how many password prompts have opened, and how many have closed.
type promptCounts struct{ asked, answered atomic.Int64 }

// promptCounter counts the user's password prompts.
type promptCounter struct {
	infra.User
	counts *promptCounts
}

func (u promptCounter) Password(ctx context.Context, question string) (string, error) {
	u.counts.asked.Add(1)
	defer u.counts.answered.Add(1)
	return u.User.Password(ctx, question)
}
