package wait

import (
	"context"
	"errors"
	"time"
)

// parallelHosts is how many machines slipway works on at once.
const parallelHosts = 128

// All calls work on all items at once, and returns every failure, in order. Each item is a machine, or lives on one.
func All[T any](items []T, work func(T) error) error {
	return errors.Join(Errors(items, work)...)
}

// Errors is All with each item's own error.
func Errors[T any](items []T, work func(T) error) []error {
	return EachOf(parallelHosts, items, func(_ int, item T) error { return work(item) })
}

// Map is Errors for work that has a result.
func Map[T, R any](items []T, work func(T) (R, error)) ([]R, []error) {
	results := make([]R, len(items))
	failures := EachOf(parallelHosts, items, func(i int, item T) (err error) {
		results[i], err = work(item)
		return err
	})
	return results, failures
}

// Sleep returns after the duration, or with its cause once ctx has ended.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
