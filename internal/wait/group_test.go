package wait

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func explode() error { panic("boom") }

func panicOf(run func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	run()
	return ""
}

func TestAPanicReachesTheCallerWithItsFirstStack(t *testing.T) {
	for name, run := range map[string]func(){
		"Each": func() { Each([]int{1, 2}, func(int, int) error { return explode() }) },
		"First": func() {
			_, _ = First(t.Context(), []int{1}, time.Second, func(context.Context, int) (int, error) { return 0, explode() })
		},
		"nested groups": func() {
			var outer, inner Group
			outer.Go(func() error {
				inner.Go(explode)
				return inner.Wait()
			})
			_ = outer.Wait()
		},
	} {
		text := panicOf(run)
		assert.Check(t, cmp.Regexp(`^panic: boom\ngoroutine`, text), name)
		assert.Check(t, cmp.Contains(text, "wait.explode"), name)
	}
}

func TestAPanicIsNotHeldUpByGoroutinesThatNeverEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		text := panicOf(func() {
			EachOf(2, make([]int, 10), func(i, _ int) error {
				if i == 0 {
					return explode()
				}
				<-stuck
				return nil
			})
		})
		assert.Check(t, cmp.Contains(text, "panic: boom"))
	})
}

func TestAGroupKeepsItsLimitAndEndsItsContextWithTheFirstError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, ctx := WithContext(t.Context())
		group.SetLimit(2)
		var ended atomic.Bool
		group.Go(func() error {
			<-ctx.Done()
			return ctx.Err()
		})
		group.Go(func() error {
			time.Sleep(time.Minute)
			ended.Store(true)
			return io.EOF
		})
		group.Go(func() error {
			assert.Check(t, ended.Load(), "a third goroutine ran beside two others")
			return nil
		})
		assert.ErrorIs(t, group.Wait(), io.EOF)
		assert.ErrorIs(t, context.Cause(ctx), io.EOF)
	})
}
