package replica

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"slipway/internal/infra"
	"slipway/internal/wait"
)

// Prompts is the user, with a count of their password prompts. No time limit here runs out while one is open.
type Prompts struct {
	infra.User
	asked, answered atomic.Int64
}

// Password implements infra.User.
func (p *Prompts) Password(ctx context.Context, question string) (string, error) {
	p.asked.Add(1)
	defer p.answered.Add(1)
	return p.User.Password(ctx, question)
}

// limit is context.WithTimeout, but stretches with --timeout, and starts again if the user was asked for a password meanwhile.
func (p *Prompts) limit(parent context.Context, limit time.Duration) (context.Context, func()) {
	limit = wait.Stretched(parent, limit)
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for {
			answered := p.answered.Load()
			if wait.Sleep(ctx, limit) != nil {
				return
			}
			// A prompt that was open at any time during the wait makes asked the greater.
			if p.asked.Load() == answered {
				cancel(fmt.Errorf("no answer in %s", limit))
			}
		}
	}()
	return ctx, func() { cancel(errors.New("it was slow to answer")) }
}
