package cloud

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	attempts     = 6
	longestPause = 30 * time.Second
)

// Transient says whether a failure may pass, and how long the cloud asked to be left alone, if it said.
type Transient func(error) (again bool, after time.Duration)

// Retry makes a call that is safe to repeat, up to six times, with a pause that doubles from a second.
// Drivers turn their SDK's own retries off, since those repeat creates blindly.
func Retry[T any](ctx context.Context, transient Transient, call func() (T, error)) (T, error) {
	for attempt, pause := 1, time.Second; ; attempt, pause = attempt+1, 2*pause {
		result, err := call()
		if err == nil || ctx.Err() != nil {
			return result, err
		}
		again, after := transient(err)
		switch {
		case !again:
			return result, err
		case attempt == attempts:
			return result, fmt.Errorf("after %d attempts: %w", attempts, err)
		}
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(max(min(after, 2*longestPause), min(pause, longestPause)) + rand.N(pause/2)):
		}
	}
}

// Once makes something at most once. A create that fails may have succeeded, so find, which returns nil for nothing
// and only ever what is the cluster's own, is asked before each further create and after the last.
func Once[T any](ctx context.Context, transient Transient, find, create func() (*T, error)) (*T, error) {
	sent := false
	made, err := Retry(ctx, transient, func() (*T, error) {
		if sent {
			if found, err := find(); found != nil || err != nil {
				return found, err
			}
		}
		sent = true
		return create()
	})
	if err != nil && ctx.Err() == nil {
		// A name that is taken may be taken by an earlier attempt, even an earlier run's.
		if found, _ := find(); found != nil {
			return found, nil
		}
	}
	return made, err
}
