//go:build !failpoints

package failpoint

import (
	"context"
	"net/http"
)

// In names the step to which the context's points belong.
func In(ctx context.Context, _, _ string) context.Context { return ctx }

// Reach reports the first time that the step comes to the moment.
func Reach(context.Context, Moment) {}

// Writes has a client's writes reach During.
func Writes(next http.RoundTripper) http.RoundTripper { return next }
