// Package wait polls for conditions. Every wait is bounded and reports what it last saw: as it goes, and if it fails.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstPause   = 25 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that waiting longer cannot cure, so that Until stops at once.
func Permanent(err error) error { return permanentError{err} }

// Until calls ready until it returns nil or a Permanent error, the limit passes or ctx ends.
func Until(ctx context.Context, what string, limit time.Duration, ready func(context.Context) error) error {
	return until(ctx, what, limit, firstPause, longestPause, ready)
}

// Paced is Until with a fixed pause, for an API that counts its calls.
func Paced(ctx context.Context, what string, limit, pause time.Duration, ready func(context.Context) error) error {
	return until(ctx, what, limit, pause, pause, ready)
}

func until(ctx context.Context, what string, limit, first, longest time.Duration, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	progress := newReporter(ctx, what)
	defer progress.end()
	var last error
	for pause := first; ; pause = min(2*pause, longest) {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		if _, ok := errors.AsType[permanentError](err); ok {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		// An attempt that the deadline cut short says less than the one before it.
		if ctx.Err() == nil || last == nil {
			last = err
		}
		progress.saw(last)
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w (last seen: %w)", what, context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}
