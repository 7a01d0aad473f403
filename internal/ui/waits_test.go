package ui

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/plan"
	"slipway/internal/redact"
	"slipway/internal/wait"
)

// waitFor returns work that fails with what seen says, until that much time has passed.
func waitFor(length time.Duration, seen func(elapsed time.Duration) string) func(context.Context) error {
	return func(ctx context.Context) error {
		began := time.Now()
		return wait.Paced(ctx, "db to be healthy", time.Hour, time.Second, func(context.Context) error {
			if time.Since(began) >= length {
				return nil
			}
			return errors.New(seen(time.Since(began)))
		})
	}
}

func always(text string) func(time.Duration) string {
	return func(time.Duration) string { return text }
}

func oneStep(run func(context.Context) error) *plan.Plan {
	return &plan.Plan{Cluster: "demo", Steps: []plan.Step{{ID: "addon/db", Summary: "install db", Run: run}}}
}

func logOf(t *testing.T, p *plan.Plan) string {
	var out strings.Builder
	assert.NilError(t, plan.Run(t.Context(), p, NewTerminal(&out).Progress(p).Watch))
	return out.String()
}

func TestLogShowsWhatALongWaitSees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := func(elapsed time.Duration) string {
			if elapsed < 15*time.Second {
				return "no pod yet"
			}
			return "claim data is Pending\npod db-0 is Pending\nnext: some advice"
		}
		assert.Equal(t, logOf(t, oneStep(waitFor(90*time.Second, seen))), ""+
			"start    addon/db  install db\n"+
			"...      addon/db  waiting for db to be healthy (10s): no pod yet\n"+
			"...      addon/db  waiting for db to be healthy (20s): claim data is Pending; pod db-0 is Pending\n"+
			"...      addon/db  waiting for db to be healthy (1m20s): claim data is Pending; pod db-0 is Pending\n"+
			"done     addon/db  1m30s (1/1)\n")
	})
}

func TestLogIsNotFlooded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines := func(run func(context.Context) error) int { return strings.Count(logOf(t, oneStep(run)), "waiting for") }
		assert.Equal(t, lines(waitFor(9*time.Second, always("not yet"))), 0)

		changing := waitFor(5*time.Minute, time.Duration.String)
		assert.Equal(t, lines(changing), 7)
		onEveryNode := func(ctx context.Context) error {
			return wait.All(make([]int, 20), func(int) error { return changing(ctx) })
		}
		assert.Equal(t, lines(onEveryNode), 7)
	})
}

func TestWaitOfAPlanWithinAStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := oneStep(waitFor(11*time.Second, always("no pod yet")))
		outer := oneStep(func(ctx context.Context) error { return plan.RunWithin(ctx, inner) })
		assert.Check(t, cmp.Contains(logOf(t, outer), "(10s): no pod yet"))
	})
}

func TestWaitOutsideAStepHidesSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const known, derived = "first-line\nsecond-line", "from-a-chart"
		var out strings.Builder
		term := NewTerminal(&out)
		term.Hide(redact.NewSecrets([]string{known}))
		ctx := wait.WithMask(wait.WithWatcher(t.Context(), term.Waits()), strings.NewReplacer(derived, "(masked)").Replace)
		assert.NilError(t, waitFor(11*time.Second, always(fmt.Sprint("bad ", known, " and ", derived)))(ctx))
		assert.Check(t, cmp.Contains(out.String(), "waiting for db to be healthy (10s): bad "))
		for _, part := range []string{"first-line", "second-line", derived} {
			assert.Check(t, !strings.Contains(out.String(), part), out.String())
		}
	})
}

func TestBoardShowsAWaitWhileItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b *board
		var during, short, after []string
		p := oneStep(func(ctx context.Context) error {
			err := waitFor(5*time.Second, func(time.Duration) string {
				synctest.Wait()
				during, short = b.lines(50, 24, false), b.lines(50, 3, false)
				return "claim data is Pending, since no class has its name"
			})(ctx)
			synctest.Wait()
			after = b.lines(50, 24, false)
			return err
		})
		b = newBoard(&Terminal{}, p)
		assert.NilError(t, plan.Run(t.Context(), p, b.record))
		assert.DeepEqual(t, during[1:], []string{
			"    waiting for db to be healthy (3s): claim data",
			"    is Pending, since no class has its name",
		})
		assert.Check(t, cmp.Len(short, 2))
		assert.Check(t, cmp.Len(after, 1))
	})
}
