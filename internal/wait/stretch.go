package wait

import (
	"context"
	"time"
)

type stretchKey struct{}

// WithStretch returns a context in which Stretched multiplies by factor. A factor below 1 changes nothing.
func WithStretch(ctx context.Context, factor float64) context.Context {
	return context.WithValue(ctx, stretchKey{}, max(factor, 1))
}

// Stretched returns the limit for a wait that takes longer on a slow machine.
func Stretched(ctx context.Context, limit time.Duration) time.Duration {
	factor, isSet := ctx.Value(stretchKey{}).(float64)
	if !isSet {
		return limit
	}
	return time.Duration(float64(limit) * factor)
}
