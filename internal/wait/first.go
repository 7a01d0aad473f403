package wait

import (
	"context"
	"errors"
	"time"

	"slipway/internal/fail"
)

// First returns the first success of try, or every failure in order. Each candidate is tried once the one before it
// has failed or has had its head start, so one that never answers costs only that. The losers are cancelled.
// A panic in try is raised again in the caller, unless another candidate has already won.
func First[C, T any](ctx context.Context, candidates []C, headStart time.Duration, try func(context.Context, C) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		index    int
		value    T
		err      error
		panicked *fail.Panic
	}
	outcomes, failures := make(chan outcome, len(candidates)), make([]error, len(candidates))
	for started, failed := 0, 0; failed < len(candidates); {
		var startNext <-chan time.Time
		if index := started; index < len(candidates) {
			started, startNext = started+1, time.After(headStart)
			go func() {
				defer func() {
					if value := recover(); value != nil {
						outcomes <- outcome{panicked: fail.Recovered(value)}
					}
				}()
				value, err := try(ctx, candidates[index])
				outcomes <- outcome{index: index, value: value, err: err}
			}()
		}
		select {
		case <-startNext:
		case o := <-outcomes:
			if o.panicked != nil {
				panic(o.panicked)
			}
			if o.err == nil {
				return o.value, nil
			}
			failures[o.index], failed = o.err, failed+1
		}
	}
	return none, errors.Join(failures...)
}
