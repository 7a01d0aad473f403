package cli

import (
	"context"
	"errors"

	"slipway/internal/fail"
)

// ending is how a command has ended.
type ending struct {
	code int
	// err is nil after a success, and where the exit code says it all.
	err error
	// kind is the code's name in JSON.
	kind string
	// defaultNext is the advice in JSON for an error that has none.
	defaultNext string
}

// endingOf classifies the error with which a command has returned.
func (a *app) endingOf(ctx context.Context, err error) ending {
	if err == nil {
		return ending{}
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return ending{code: int(code)}
	}
	if ctx.Err() != nil {
		if !errors.Is(err, context.Canceled) || !fail.HasNext(err) {
			err = errors.New("interrupted")
		}
		return ending{code: exitInterrupted, err: a.completeAdvice(err), kind: "interrupted", defaultNext: "run the same command again"}
	}
	end := map[fail.Kind]ending{
		fail.Failed:    {code: exitFailed, kind: "failed", defaultNext: "fix the cause, then run the same command again"},
		fail.Invalid:   {code: exitUsage, kind: "invalid", defaultNext: "correct the file or the command line"},
		fail.Locked:    {code: exitLocked, kind: "locked", defaultNext: "wait for the other run to end"},
		fail.Refused:   {code: exitRefused, kind: "refused", defaultNext: "fix the cause, then run the same command again"},
		fail.Unhealthy: {code: exitUnhealthy, kind: "unhealthy", defaultNext: "see `slipway status`"},
	}[fail.KindOf(err)]
	end.err = a.completeAdvice(err)
	return end
}
