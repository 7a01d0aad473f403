package plan

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"
)

// TestMain fixes the seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// trace is what the steps themselves saw, as a check on the events.
type trace struct {
	sync.Mutex
	runs          map[string]int
	succeeded     map[string]bool
	early         []string
	running, peak int
}

func (tr *trace) step(id string, after []string, takes time.Duration, result error) Step {
	return Step{ID: id, After: after, Run: func(ctx context.Context) (err error) {
		tr.Lock()
		tr.runs[id]++
		tr.running++
		tr.peak = max(tr.peak, tr.running)
		for _, need := range after {
			if !tr.succeeded[need] {
				tr.early = append(tr.early, id)
			}
		}
		tr.Unlock()
		select {
		case <-time.After(takes):
			err = result
		case <-ctx.Done():
			err = ctx.Err()
		}
		tr.Lock()
		defer tr.Unlock()
		tr.running--
		tr.succeeded[id] = err == nil
		return err
	}}
}

func randomPlan(t *rapid.T, tr *trace) (p *Plan, faulty bool) {
	n := rapid.SampledFrom([]int{1, 3, 10, 40, 3 * maxParallel}).Draw(t, "steps")
	faults := rapid.SliceOfNDistinct(rapid.IntRange(0, n-1), 0, 3, rapid.ID).Draw(t, "faults")
	results := make([]error, n)
	for _, i := range faults {
		results[i] = fmt.Errorf("fault %d", i)
	}
	steps := make([]Step, n)
	for i := range steps {
		var after []string
		for _, j := range rapid.SliceOfN(rapid.IntRange(0, i), 0, 2).Draw(t, "after") {
			if j < i {
				after = append(after, fmt.Sprint(j))
			}
		}
		takes := time.Duration(rapid.IntRange(0, 5).Draw(t, "seconds")) * time.Second
		steps[i] = tr.step(fmt.Sprint(i), after, takes, results[i])
	}
	return &Plan{Steps: rapid.Permutation(steps).Draw(t, "order")}, len(faults) > 0
}

// The bubble also fails the test if a goroutine is left behind.
func TestRandomGraphs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := &trace{runs: map[string]int{}, succeeded: map[string]bool{}}
		p, faulty := randomPlan(t, tr)
		timeout := rapid.SampledFrom([]time.Duration{time.Hour, time.Hour, 2500 * time.Millisecond}).Draw(t, "timeout")
		rapid.SyncTest(t, func(t *rapid.T) {
			assert.NilError(t, p.Seal())
			ctx, cancel := context.WithTimeout(context.Background(), timeout)
			defer cancel()
			seen := map[EventKind]int{}
			var failures []error
			err := Run(ctx, p, func(e Event) {
				seen[e.Kind]++
				assert.Check(t, e.Kind != Started || seen[Failed]+seen[Cancelled] == 0, "%s started after the end", e.Step.ID)
				if e.Kind == Failed {
					failures = append(failures, e.Err)
				}
			})

			assert.Equal(t, tr.running, 0)
			assert.Check(t, tr.peak <= maxParallel, "%d at once", tr.peak)
			assert.Check(t, len(tr.early) == 0, "%v ran before their needs had succeeded", tr.early)
			for id, n := range tr.runs {
				assert.Equal(t, n, 1, id)
			}
			assert.Equal(t, seen[Started], len(tr.runs))
			assert.Equal(t, seen[Finished]+seen[Failed]+seen[Cancelled], len(tr.runs))
			for _, cause := range failures {
				assert.ErrorIs(t, err, cause)
			}
			assert.Check(t, !errors.Is(err, context.Canceled))
			assert.Equal(t, err != nil, faulty || ctx.Err() != nil)
			assert.Check(t, err != nil || seen[Finished] == len(p.Steps))
		})
	})
}
