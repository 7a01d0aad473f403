package cloud

import (
	"slices"
	"sync"
)

// First returns the first item that matches, or nil.
func First[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// OrZero returns the struct that p points to, or an empty one if p is nil. The SDKs nest optional structs,
// and ptr.Deref would have each one's type spelled out.
func OrZero[T any](p *T) (zero T) {
	if p == nil {
		return zero
	}
	return *p
}

// Table is a map that parallel steps share, such as the IDs of what was observed or has been made since.
// The zero value is empty and ready for use.
type Table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Get returns the zero value for a key that was never set.
func (t *Table[K, V]) Get(key K) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.values[key]
}

// Set adds or replaces the key's value.
func (t *Table[K, V]) Set(key K, value V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values == nil {
		t.values = map[K]V{}
	}
	t.values[key] = value
}
