package wait_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/wait"
)

func TestPausesGrowToACeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var tries []int64
		assert.NilError(t, wait.Until(t.Context(), "etcd", time.Minute, func(context.Context) error {
			if tries = append(tries, time.Since(start).Milliseconds()); len(tries) < 7 {
				return io.EOF
			}
			return nil
		}))
		assert.DeepEqual(t, tries, []int64{0, 25, 75, 175, 375, 625, 875})
	})
}

func TestLimitReportsTheLastWholeAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := []string{"connection refused", "no leader"}
		err := wait.Until(t.Context(), "etcd", time.Minute, func(ctx context.Context) error {
			if len(seen) == 0 {
				<-ctx.Done()
				return ctx.Err()
			}
			defer func() { seen = seen[1:] }()
			return errors.New(seen[0])
		})
		assert.Error(t, err, "waiting for etcd: gave up after 1m0s (last seen: no leader)")
	})
}

func TestPermanentStopsAtOnce(t *testing.T) {
	tries := 0
	err := wait.Until(t.Context(), "etcd", time.Minute, func(context.Context) error {
		tries++
		return wait.Permanent(io.EOF)
	})
	assert.Error(t, err, "waiting for etcd: EOF")
	assert.ErrorIs(t, err, io.EOF)
	assert.Equal(t, tries, 1)
}

func TestCancelKeepsBothCauses(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := wait.Until(ctx, "etcd", time.Minute, func(context.Context) error { return io.EOF })
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, io.EOF)
}
