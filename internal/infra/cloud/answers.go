package cloud

import "slices"

// First returns the first item that matches, or nil.
func First[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// Value reads a field that an API may leave null.
func Value[T any](field *T) (zero T) {
	if field == nil {
		return zero
	}
	return *field
}
