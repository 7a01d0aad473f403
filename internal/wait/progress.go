package wait

import (
	"context"
	"time"
)

const (
	// quietTime is how long a wait lasts before its watcher hears of it. Most are over by then.
	quietTime = 3 * time.Second
	// reportPause is the least time between two reports of one wait.
	reportPause = time.Second
)

// Progress is a report of a wait that takes a while.
type Progress struct {
	// What is awaited, and Seen is why the last attempt failed.
	What, Seen string
	Elapsed    time.Duration
	// Over is set in the last report, however the wait has ended.
	Over bool
}

type watcherKey struct{}

// WithWatcher returns a context in which each wait reports to watch as it goes. Waits may call it at the same time.
func WithWatcher(ctx context.Context, watch func(Progress)) context.Context {
	return context.WithValue(ctx, watcherKey{}, watch)
}

// WithMask returns a context in which what a wait has seen goes through mask before it is reported.
func WithMask(ctx context.Context, mask func(string) string) context.Context {
	watch, isWatched := ctx.Value(watcherKey{}).(func(Progress))
	if !isWatched {
		return ctx
	}
	return WithWatcher(ctx, func(p Progress) {
		p.Seen = mask(p.Seen)
		watch(p)
	})
}

// reporter tells the context's watcher, if it has one, of one wait.
type reporter struct {
	watch           func(Progress)
	what            string
	began, reported time.Time
}

func newReporter(ctx context.Context, what string) *reporter {
	watch, _ := ctx.Value(watcherKey{}).(func(Progress))
	return &reporter{watch: watch, what: what, began: time.Now()}
}

func (r *reporter) saw(failure error) {
	if r.watch == nil || time.Since(r.began) < quietTime || time.Since(r.reported) < reportPause {
		return
	}
	r.reported = time.Now()
	r.watch(Progress{What: r.what, Seen: failure.Error(), Elapsed: time.Since(r.began)})
}

func (r *reporter) end() {
	if !r.reported.IsZero() {
		r.watch(Progress{What: r.what, Elapsed: time.Since(r.began), Over: true})
	}
}
