package wait

import "context"

// Mutex is a lock that may be held across network requests, since waiting for it ends with the context.
type Mutex chan struct{}

// NewMutex returns an unlocked mutex.
func NewMutex() Mutex { return make(Mutex, 1) }

// Lock waits for the mutex. If the context ends first, it returns the context's error and does not hold the mutex.
func (m Mutex) Lock(ctx context.Context) error {
	select {
	case m <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Unlock releases the mutex.
func (m Mutex) Unlock() { <-m }

// Do runs work while holding the mutex.
func (m Mutex) Do(ctx context.Context, work func() error) error {
	if err := m.Lock(ctx); err != nil {
		return err
	}
	defer m.Unlock()
	return work()
}
