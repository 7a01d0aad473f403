package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"slipway/internal/fail"
)

// StepError names the host, the step, the cause and the next action.
type StepError struct {
	// Host is empty for a step of the whole cluster, and Next when Err brings its own advice.
	Host, Step, Next string
	Err              error
}

func (e *StepError) Error() string {
	text := e.Step + ": " + trimLines(e.Err.Error())
	if e.Host != "" {
		text = e.Host + ": " + text
	}
	if e.Next != "" {
		text += fail.NextPrefix + e.Next
	}
	return text
}

func (e *StepError) Unwrap() error { return e.Err }

// Problems implements what fail.Problems looks for. A step that has found several problems reports each.
func (e *StepError) Problems() []fail.Problem {
	message, next := fail.Split(trimLines(e.Err.Error()))
	problems := fail.Problems(e.Err)
	if problems == nil {
		problems = []fail.Problem{{Message: message}}
	}
	for i := range problems {
		p := &problems[i]
		p.Step = cmp.Or(p.Step, e.Step)
		p.Next = cmp.Or(p.Next, e.Next, next)
		if p.Nodes == nil && e.Host != "" {
			p.Nodes = []string{e.Host}
		}
	}
	return problems
}

func failureOf(s *Step, err error) *StepError {
	e := &StepError{Host: s.Node, Step: s.ID, Err: err}
	if !fail.HasNext(err) {
		e.Next = cmp.Or(s.Next, "fix the cause, then run the same command again")
	}
	return e
}

func trimLines(s string) string { return strings.TrimRight(s, "\r\n") }

// endedError is a context's error in the user's words.
type endedError struct {
	text string
	err  error
}

func (e endedError) Error() string { return e.text }
func (e endedError) Unwrap() error { return e.err }

// outcome gathers what a run has to report.
type outcome struct {
	total, done int
	failed      []error
	cancelled   []error
}

func (o *outcome) record(e Event) {
	switch e.Kind {
	case Finished:
		o.done++
	case Failed:
		o.failed = append(o.failed, failureOf(e.Step, e.Err))
	case Cancelled:
		o.cancelled = append(o.cancelled, &StepError{Host: e.Step.Node, Step: e.Step.ID, Err: e.Err})
	case Started, Progressed, Warned:
	}
}

func (o *outcome) err(ended error) error {
	tally := fmt.Sprintf("%d of %d steps done", o.done, o.total)
	switch {
	case errors.Is(ended, context.DeadlineExceeded):
		errs := append(o.failed, endedError{"timed out with " + tally, ended})
		return failed(append(errs, o.cancelled...), "run the same command again to carry on, with a longer --timeout if it was only slow")
	case ended != nil:
		return failed(append(o.failed, endedError{"interrupted with " + tally, ended}), "run the same command again to carry on")
	case len(o.failed) > 0:
		return failed(o.failed, "")
	}
	return nil
}

// failed hides the kinds of the causes: "refused" or "invalid" would promise that nothing has changed.
func failed(causes []error, next string) error {
	return &fail.Error{Kind: fail.Failed, Err: errors.Join(causes...), Next: next}
}
