package plan

import (
	"context"
	"errors"
	"time"

	"slipway/internal/fail"
	"slipway/internal/failpoint"
	"slipway/internal/wait"
)

const (
	maxParallel = 64
	// grace lets steps that share a fault each report it, without sitting out a wait for a peer that has failed.
	grace = 2 * time.Second
)

// EventKind says what happened to a step.
type EventKind int

// A step that starts gets exactly one of Finished, Failed and Cancelled.
const (
	Started EventKind = iota
	Finished
	Failed
	// Cancelled means that the step was cut short by an interrupt, a deadline or another step's failure.
	Cancelled
	// Progressed comes between those, from a step that calls RunWithin.
	Progressed
	// Warned is Progressed for a warning that the step's own plan did not have.
	Warned
	// Waiting comes between them too, while the step waits for something.
	Waiting
)

// Event reports progress. Elapsed is how long the step ran; Err is what it returned.
type Event struct {
	Step    *Step
	Kind    EventKind
	Elapsed time.Duration
	Err     error
	// Note says how the step has progressed, or what it warns of.
	Note string
	// Wait is set for Waiting.
	Wait wait.Progress
}

// Run runs every step as soon as those in its After have finished, and returns once none is running.
// A failure or the end of ctx stops it. It calls watch, which may be nil, on the caller's goroutine.
//
// An error is always of kind fail.Failed, since something may have changed. It wraps a *StepError for
// each failure, and ctx.Err() if ctx has ended.
func Run(ctx context.Context, p *Plan, watch func(Event)) error {
	needs, err := p.resolve()
	if err != nil {
		return err
	}
	if watch == nil {
		watch = func(Event) {}
	}
	stepCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	type result struct {
		step int
		Event
	}
	var (
		todo    = newQueue(needs)
		results = make(chan result, maxParallel)
		out     = outcome{total: len(p.Steps)}
		running int
		giveUp  <-chan time.Time // set by the first failure
	)
	for {
		for running < maxParallel && giveUp == nil && ctx.Err() == nil {
			i, ok := todo.take()
			if !ok {
				break
			}
			running++
			watch(Event{Step: &p.Steps[i], Kind: Started})
			go runStep(stepCtx, p, &p.Steps[i], func(e Event) { results <- result{i, e} })
		}
		if running == 0 {
			return out.err(ctx.Err())
		}
		select {
		case <-giveUp:
			cancel()
		case r := <-results:
			watch(r.Event)
			if r.Kind == Progressed || r.Kind == Warned || r.Kind == Waiting {
				continue
			}
			running--
			out.record(r.Event)
			if r.Kind == Finished {
				todo.finish(r.step)
			} else if giveUp == nil {
				giveUp = time.After(grace)
			}
		}
	}
}

// runStep reports the step's end once, however that comes.
func runStep(ctx context.Context, p *Plan, s *Step, report func(Event)) {
	start := time.Now()
	e := Event{Step: s, Kind: Failed, Err: errors.New("the step ended without a result")}
	defer func() {
		if v := recover(); v != nil {
			e.Err = fail.Recovered(v).Failure()
		}
		e.Elapsed = time.Since(start)
		report(e)
	}()
	progress := func(kind EventKind, note string) { report(Event{Step: s, Kind: kind, Note: note}) }
	waiting := func(seen wait.Progress) {
		// A wait may outlive its step, and nobody takes events once the run has ended.
		if ctx.Err() == nil {
			report(Event{Step: s, Kind: Waiting, Wait: seen})
		}
	}
	stepCtx := context.WithValue(wait.WithWatcher(ctx, waiting), parentKey{}, parent{p.Warnings, progress, waiting})
	stepCtx = failpoint.In(stepCtx, s.ID, s.Node)
	failpoint.Reach(stepCtx, failpoint.Before)
	e.Err = s.Run(stepCtx)
	switch {
	case e.Err == nil:
		failpoint.Reach(stepCtx, failpoint.After)
		e.Kind = Finished
	case ctx.Err() != nil:
		// Killed commands and closed connections rarely wrap ctx.Err(), so the error itself cannot tell.
		e.Kind = Cancelled
	}
}
