package wait

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
)

func TestEachRunsAFewAtATimeAndKeepsTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcomes := make([]error, 3*parallelItems)
		outcomes[1], outcomes[20] = io.EOF, io.ErrClosedPipe
		var started atomic.Int32
		release, done := make(chan struct{}), make(chan []error)
		go func() {
			done <- Each(outcomes, func(_ int, outcome error) error {
				started.Add(1)
				<-release
				return outcome
			})
		}()
		synctest.Wait()
		assert.Check(t, started.Load() == parallelItems)
		close(release)
		failures := <-done
		for i, want := range outcomes {
			assert.Equal(t, failures[i], want)
		}
	})
}

func TestForAllAsksAgainOnlyThoseThatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := make([]int, 3)
		assert.NilError(t, ForAll(t.Context(), "pods", time.Minute, []int{2, 0, 1}, func(_ context.Context, item int) error {
			if tries[item]++; tries[item] <= item {
				return io.EOF
			}
			return nil
		}))
		assert.DeepEqual(t, tries, []int{1, 2, 3})
	})
}

func TestForAllSaysWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcome := func(_ context.Context, err error) error { return err }
		slow := errors.New("slow")
		assert.Error(t, ForAll(t.Context(), "pods", time.Second, []error{nil, slow}, outcome), "waiting for pods: gave up after 1s (last seen: slow)")
		assert.Error(t, ForAll(t.Context(), "pods", time.Second, []error{slow, Permanent(io.EOF)}, outcome), "waiting for pods: EOF")
		assert.NilError(t, ForAll(t.Context(), "pods", time.Second, nil, outcome))
	})
}

func TestFewCountsTheRest(t *testing.T) {
	failures := []error{nil, io.EOF, io.EOF, io.EOF, io.EOF, io.EOF, nil, io.EOF, io.EOF}
	assert.NilError(t, Few(failures[:1]))
	assert.Error(t, Few(failures[:7]), "EOF\nEOF\nEOF\nEOF\nEOF")
	assert.Error(t, Few(failures), "EOF\nEOF\nEOF\nEOF\nEOF\nand 2 more")
	assert.NilError(t, failures[0], "the caller's list was changed")
}
