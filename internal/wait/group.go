package wait

import (
	"context"
	"sync"
	"time"

	"slipway/internal/fail"
)

// panicGrace is how long a group's other goroutines get to end after one has panicked.
// They may never end, if it held a mutex.
const panicGrace = 2 * time.Second

// Group is errgroup.Group, except that a panic in one of its goroutines is raised again in the one that calls Wait.
// There it unwinds to the step or the command, which releases the state's lock and reports a failure.
// The zero value has no limit and no context.
type Group struct {
	cancel  context.CancelCauseFunc
	slots   chan struct{}
	running sync.WaitGroup

	mu       sync.Mutex
	err      error
	panicked *fail.Panic
	// broken is closed by the first panic.
	broken chan struct{}
}

// WithContext returns a Group, and a context that ends with its first failure or with Wait.
func WithContext(ctx context.Context) (*Group, context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	return &Group{cancel: cancel}, ctx
}

// SetLimit bounds how many goroutines run at once. Call it before Go.
func (g *Group) SetLimit(n int) { g.slots = make(chan struct{}, n) }

// Go runs work in a new goroutine, once the limit allows.
func (g *Group) Go(work func() error) {
	if g.slots != nil {
		select {
		case g.slots <- struct{}{}:
		case <-g.whenBroken():
			return
		}
	}
	g.running.Go(func() {
		defer func() {
			if value := recover(); value != nil {
				g.notePanic(fail.Recovered(value))
			}
			if g.slots != nil {
				<-g.slots
			}
		}()
		if err := work(); err != nil {
			g.noteError(err)
		}
	})
}

// Wait returns the first error, once every goroutine has ended.
func (g *Group) Wait() error {
	ended := make(chan struct{})
	go func() {
		g.running.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-g.whenBroken():
		select {
		case <-ended:
		case <-time.After(panicGrace):
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cancel != nil {
		g.cancel(g.err)
	}
	if g.panicked != nil {
		panic(g.panicked)
	}
	return g.err
}

func (g *Group) whenBroken() chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.broken == nil {
		g.broken = make(chan struct{})
	}
	return g.broken
}

func (g *Group) noteError(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err != nil {
		return
	}
	g.err = err
	if g.cancel != nil {
		g.cancel(err)
	}
}

func (g *Group) notePanic(p *fail.Panic) {
	g.noteError(p)
	broken := g.whenBroken()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.panicked == nil {
		g.panicked = p
		close(broken)
	}
}
