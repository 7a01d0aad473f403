package artifact

import (
	"context"
	"sync"
)

// locks is a mutex per key. A waiter gives up with its own context, and is not failed by the holder's.
type locks struct{ slots sync.Map }

func (l *locks) lock(ctx context.Context, key string) (unlock func(), err error) {
	value, _ := l.slots.LoadOrStore(key, make(chan struct{}, 1))
	slot := value.(chan struct{})
	select {
	case slot <- struct{}{}:
		return func() { <-slot }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
