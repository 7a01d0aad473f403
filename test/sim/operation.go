package sim

import (
	"context"
	"time"

	"slipway/internal/plan"
)

// operation is one request of slipway's to the world.
type operation struct {
	// target and name say what it is, as in "cp-1" and "install etcd".
	target, name string
	writes       bool
}

func read(target, name string) operation  { return operation{target, name, false} }
func write(target, name string) operation { return operation{target, name, true} }

// perform waits for a latency that depends on the seed, and then calls effect with the world locked.
func (r *run) perform(ctx context.Context, op operation, effect func() error) error {
	step, _ := ctx.Value(stepKey{}).(*plan.Step)
	stepID := ""
	if step != nil {
		stepID = step.ID
	}
	longest := 100 * time.Millisecond
	if op.writes {
		longest = 600 * time.Millisecond
	}
	latency := r.world.between(5*time.Millisecond, longest, time.Now(), op.target, op.name, stepID)
	if err := sleep(ctx, latency); err != nil {
		return err
	}
	return r.takeEffect(step, op, effect)
}

// takeEffect is the moment at which an operation happens, or the run is killed in its place.
func (r *run) takeEffect(step *plan.Step, op operation, effect func() error) error {
	w := r.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.killed {
		return errKilled
	}
	w.advance(time.Now())
	if !op.writes {
		return effect()
	}
	if r.countdown == 0 {
		w.note("KILLED before %s: %s", op.target, op.name)
		r.killed = true
		r.cancel()
		return errKilled
	}
	if r.countdown > 0 {
		r.countdown--
	}
	w.checkMayWrite(op)
	w.noteWrite(op)
	r.step = step
	err := effect()
	r.step = nil
	if err != nil {
		w.note("      %v", err)
	}
	w.tick()
	return err
}

// noteWrite leaves out the copies of the state, whose locks are renewed every few seconds.
func (w *World) noteWrite(op operation) {
	if op.name != "swap-copy" {
		w.note("    %s: %s", op.target, op.name)
	}
}

// await performs a read again and again, until it reports that it is done or fails.
func (r *run) await(ctx context.Context, op operation, done func() (bool, error)) error {
	for {
		var finished bool
		err := r.perform(ctx, op, func() (err error) {
			finished, err = done()
			return err
		})
		if finished || err != nil {
			return err
		}
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// peek calls look with the world locked. It takes no time, and is for what slipway knows without asking.
func (r *run) peek(look func()) {
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	look()
}

func sleep(ctx context.Context, duration time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
