package host

import (
	"context"
	"errors"
	"io"
	"time"

	"slipway/internal/fail"
	"slipway/internal/wait"
)

// These are how long a command that only reads may print nothing. Both are far longer than a lossy link stalls.
const (
	// ReadLimit is for a command that cannot go on without the answer.
	ReadLimit = 30 * time.Second
	// ReportLimit is for reports, which should name a host that hangs and not wait for it.
	ReportLimit = 15 * time.Second
)

// ErrHung is a command that printed nothing for as long as its read limit.
var ErrHung = errors.New("sshd answers, but a command hangs")

type readLimitKey struct{}

// WithReadLimit returns a context in which a command fails with ErrHung once it has been silent for the limit, which
// --timeout stretches. Only silence counts, so a long answer may take its time. A limit that ctx already has stays.
//
// It does not suit work that sends programs, since a command may rightly wait behind those.
func WithReadLimit(ctx context.Context, limit time.Duration) context.Context {
	if ctx.Value(readLimitKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, readLimitKey{}, wait.Stretched(ctx, limit))
}

// watchForHang applies ctx's read limit to one command. The command must run in the returned context, and print to the returned writer.
func watchForHang(ctx context.Context, stdout io.Writer) (_ context.Context, _ io.Writer, stop func()) {
	limit, isSet := ctx.Value(readLimitKey{}).(time.Duration)
	if !isSet {
		return ctx, stdout, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() {
		cancel(fail.Refused.Errorf("%w: it printed nothing for %s", ErrHung, limit).
			Then("restart the host from its console; if it is only slow, raise --timeout above its one hour"))
	})
	stop = func() {
		timer.Stop()
		cancel(nil)
	}
	return ctx, progressWriter{stdout, func() { timer.Reset(limit) }}, stop
}

// progressWriter reports each write. out may be nil.
type progressWriter struct {
	out     io.Writer
	onWrite func()
}

func (w progressWriter) Write(p []byte) (int, error) {
	w.onWrite()
	if w.out == nil {
		return len(p), nil
	}
	return w.out.Write(p)
}
