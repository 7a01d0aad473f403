package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

func endsAfter(d time.Duration, err error) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(d)
		return err
	}
}

// hang returns an error that, like a closed connection's, does not wrap the context's.
func hang(ctx context.Context) error {
	<-ctx.Done()
	return errors.New("waiting for etcd (last seen: no leader)")
}

func runAll(ctx context.Context, steps ...Step) (map[string]EventKind, error) {
	last := map[string]EventKind{}
	err := Run(ctx, &Plan{Steps: steps}, func(e Event) { last[e.Step.ID] = e.Kind })
	return last, err
}

func TestFailuresAreReportedAndWaitersAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		last, err := runAll(t.Context(),
			Step{ID: "a", Node: "cp-1", Next: "read the journal", Run: endsAfter(0, errors.New("exit 1\n  no space left\n"))},
			Step{ID: "b", Next: "unused", Run: endsAfter(grace/2, fail.Refused.Errorf("port taken").Then("free it"))},
			Step{ID: "waiter", Run: hang},
			Step{ID: "slow", Run: endsAfter(grace/2, nil)},
			step("later", "slow"),
		)
		assert.Error(t, err, "cp-1: a: exit 1\n  no space left\nnext: read the journal\nb: port taken\nnext: free it")
		assert.DeepEqual(t, last, map[string]EventKind{"a": Failed, "b": Failed, "waiter": Cancelled, "slow": Finished})
		assert.Equal(t, time.Since(start), grace)
		assert.Equal(t, fail.KindOf(err), fail.Failed)
		assert.Check(t, !errors.Is(err, context.Canceled))
		first, ok := errors.AsType[*StepError](err)
		assert.Assert(t, ok)
		assert.Equal(t, first.Host, "cp-1")
	})
}

func TestInterruptWaitsForRunningSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(errors.New("interrupt signal received")) })
		last, err := runAll(ctx, Step{ID: "slow", Run: endsAfter(time.Minute, nil)}, Step{ID: "waiter", Run: hang}, step("later", "slow"))
		assert.Error(t, err, "interrupted with 1 of 3 steps done\nnext: run the same command again to carry on")
		assert.ErrorIs(t, err, context.Canceled)
		assert.DeepEqual(t, last, map[string]EventKind{"slow": Finished, "waiter": Cancelled})
	})
}

func TestDeadlineSaysWhatWasAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := runAll(ctx, step("a"), Step{ID: "b", Node: "cp-2", Run: hang})
		assert.ErrorContains(t, err, "timed out with 1 of 2 steps done\ncp-2: b: waiting for etcd (last seen: no leader)\nnext: ")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAbnormalEndsAreFailures(t *testing.T) {
	for want, run := range map[string]func(context.Context) error{
		"a: panic: boom\ngoroutine":                     func(context.Context) error { panic("boom") },
		"a: the step ended without a result\nnext: fix": func(context.Context) error { runtime.Goexit(); return io.EOF },
	} {
		assert.ErrorContains(t, Run(t.Context(), &Plan{Steps: []Step{{ID: "a", Run: run}}}, nil), want)
	}
}

func TestEarlierStepsTakeFreeSlotsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Plan{Steps: []Step{step("early", "0")}}
		for i := range maxParallel {
			p.Add(Step{ID: fmt.Sprint(i), Run: endsAfter(time.Duration(i+1)*time.Second, nil)})
		}
		p.Add(step("late"))
		var started []string
		assert.NilError(t, Run(t.Context(), p, func(e Event) {
			if e.Kind == Started {
				started = append(started, e.Step.ID)
			}
		}))
		assert.DeepEqual(t, started[maxParallel:], []string{"early", "late"})
	})
}
