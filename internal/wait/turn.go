package wait

import "context"

// Turn is a lock that may be held over requests, since waiting for it ends with the context.
type Turn chan struct{}

// NewTurn is free.
func NewTurn() Turn { return make(Turn, 1) }

// Take is followed by Release, unless it fails.
func (t Turn) Take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release lets the next one in.
func (t Turn) Release() { <-t }

// Do runs work during a turn.
func (t Turn) Do(ctx context.Context, work func() error) error {
	if err := t.Take(ctx); err != nil {
		return err
	}
	defer t.Release()
	return work()
}
