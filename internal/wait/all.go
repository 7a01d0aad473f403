package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	parallelItems = 8
	maxReported   = 5
)

// Each calls work on a few items at a time, and returns each one's error.
func Each[T any](items []T, work func(int, T) error) []error {
	return EachOf(parallelItems, items, work)
}

// EachOf is Each with that many at a time.
func EachOf[T any](limit int, items []T, work func(int, T) error) []error {
	failures := make([]error, len(items))
	var group Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			failures[i] = work(i, item)
			return nil
		})
	}
	_ = group.Wait()
	return failures
}

// ForAll is Until for many items. It goes in rounds, so that one may wait for another, and leaves out those that have succeeded.
func ForAll[T any](ctx context.Context, what string, limit time.Duration, items []T, ready func(context.Context, T) error) error {
	return Until(ctx, what, limit, func(ctx context.Context) error {
		var left []T
		var passing, lasting []error
		for i, err := range Each(items, func(_ int, item T) error { return ready(ctx, item) }) {
			if _, permanent := errors.AsType[permanentError](err); permanent {
				lasting = append(lasting, err)
			} else if err != nil {
				left, passing = append(left, items[i]), append(passing, err)
			}
		}
		if items = left; lasting != nil {
			return Few(lasting)
		}
		return Few(passing)
	})
}

// Few joins the first few errors that are not nil, and counts the rest.
func Few(failures []error) error {
	failures = slices.DeleteFunc(slices.Clone(failures), func(err error) bool { return err == nil })
	if more := len(failures) - maxReported; more > 0 {
		failures = append(failures[:maxReported], fmt.Errorf("and %d more", more))
	}
	return errors.Join(failures...)
}
