package cli

import (
	"context"
	"time"

	"slipway/internal/fail"
	"slipway/internal/plan"
	"slipway/internal/ui"
)

// runResult is the JSON form of a finished run.
type runResult struct {
	Cluster string        `json:"cluster"`
	Changed bool          `json:"changed"`
	Seconds float64       `json:"seconds"`
	Steps   []plan.Timing `json:"steps"`
	Kept    []string      `json:"kept,omitempty"`
	Notes   []string      `json:"notes,omitempty"`
}

// then joins the results of two runs of one command.
func (r runResult) then(next runResult) runResult {
	return runResult{
		r.Cluster, r.Changed || next.Changed, r.Seconds + next.Seconds, append(r.Steps, next.Steps...), next.Kept,
		append(r.Notes, next.Notes...),
	}
}

type (
	composer func(context.Context) (*plan.Plan, error)
	approver func(*plan.Plan) error
)

// asking approves an empty plan, and any other once the user has.
func (a *app) asking(ctx context.Context, question string) approver {
	return func(p *plan.Plan) error {
		if p.Empty() {
			return nil
		}
		return a.confirm(ctx, question)
	}
}

// carryOut is a command with one plan.
func (a *app) carryOut(ctx context.Context, compose composer, outcome string, approve approver) error {
	result, err := a.run(ctx, compose, approve)
	if err != nil {
		return err
	}
	return a.reportRun(result, outcome)
}

// run shows a plan, has it approved, and runs that same value. The total leaves out the time spent asking.
func (a *app) run(ctx context.Context, compose composer, approve approver) (runResult, error) {
	started := time.Now()
	p, err := a.cluster.Compose(ctx, compose, a.revert)
	if err != nil {
		return runResult{}, err
	}
	total := time.Since(started)
	if a.format == "json" {
		a.progress.Plan(p, a.verbose)
	} else {
		a.out.Plan(p, a.verbose)
	}
	if err := approve(p); err != nil {
		return runResult{}, err
	}
	result := runResult{Cluster: p.Cluster, Changed: !p.Empty(), Steps: []plan.Timing{}, Kept: p.Kept}
	if result.Changed {
		if a.verbose {
			a.say("Planning took %.1f s.", total.Seconds())
		}
		started = time.Now()
		err = a.cluster.Exclusively(ctx, p, func(ctx context.Context) (err error) {
			result.Steps, err = a.execute(ctx, p)
			return err
		})
		total += time.Since(started)
	}
	if p.Notes != nil {
		result.Notes = p.Notes()
	}
	if err != nil {
		for _, note := range result.Notes {
			a.say("%s", note)
		}
	}
	result.Seconds = total.Round(time.Millisecond).Seconds()
	return result, err
}

// execute runs a plan with live progress.
func (a *app) execute(ctx context.Context, p *plan.Plan) ([]plan.Timing, error) {
	progress := a.progress.Progress(p)
	timings := []plan.Timing{}
	var finished []plan.Event
	err := plan.Run(ctx, p, func(event plan.Event) {
		progress.Watch(event)
		if event.Kind == plan.Finished {
			finished = append(finished, event)
			timings = append(timings, plan.Timing{ID: event.Step.ID, Seconds: event.Elapsed.Round(time.Millisecond).Seconds()})
		}
	})
	progress.Close()
	if a.verbose && err == nil {
		a.say("The critical path:")
		for _, event := range plan.CriticalPath(finished) {
			a.say("%7.1f s  %s", event.Elapsed.Seconds(), event.Step.ID)
		}
	}
	return timings, err
}

func (a *app) reportRun(result runResult, outcome string) error {
	return a.report(result, func() {
		if result.Changed {
			a.print("\nCluster %s is %s: %s in %.1f s.", result.Cluster, outcome, ui.Count(len(result.Steps), "step"), result.Seconds)
			a.out.Kept(result.Kept)
		}
		for _, note := range result.Notes {
			a.print("%s", note)
		}
	})
}

// afterChange reports the failure of a command's later plan. It is no refusal once an earlier one has run.
func afterChange(earlier runResult, err error, state, command string) error {
	if !earlier.Changed {
		return err
	}
	return fail.Failed.Errorf("%s (%s finishes that): %w", state, command, err)
}
