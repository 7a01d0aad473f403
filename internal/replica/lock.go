package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/state"
	"slipway/internal/wait"
)

const (
	// renewInterval is how often a run shows that it is alive, and lockExpiry how long another waits for that.
	renewInterval = 5 * time.Second
	lockExpiry    = 30 * time.Second
	pollInterval  = 500 * time.Millisecond
	releaseLimit  = 3 * time.Second
)

// lock is a lease on the cluster's copies of the state. The state's own lock covers one folder; this one keeps out
// a run from another folder whose state is just as new, such as a copy that was made a moment ago.
//
// It is the line "PLACE RUN COUNT HOLDER" beside each copy. The count rises with each renewal, so another run needs
// no clock but its own to tell a live holder from a dead one.
type lock struct {
	copies *Copies
	// place stands for where the state is kept. An earlier run from the same place has lost the state's own lock, so it is over.
	place    string
	holder   string
	renewals atomic.Int64

	// renewing ends with the lock. lost stops the run.
	renewing context.Context
	stop     context.CancelFunc
	lost     context.CancelCauseFunc
	renewers sync.WaitGroup

	mu   sync.Mutex
	held []*replica
}

func (c *Copies) newLock(ctx context.Context, lost context.CancelCauseFunc) *lock {
	l := &lock{copies: c, place: c.Store.File.Place(), holder: state.DescribeRun(), lost: lost}
	l.renewing, l.stop = context.WithCancel(ctx)
	return l
}

func (l *lock) prefix() string { return l.place + " " + l.copies.Store.Run + " " }

func (l *lock) nextLine() string {
	return fmt.Sprintf("%s%d %s", l.prefix(), l.renewals.Add(1), l.holder)
}

// isAnothers reports whether the line is that of a run from another place.
func (l *lock) isAnothers(line string) bool {
	return line != "" && !strings.HasPrefix(line, l.place+" ")
}

// acquire locks one copy, as it was read at that time. Another run's lock is watched until it is renewed, is released or expires.
func (l *lock) acquire(ctx context.Context, r *replica, readAt time.Time) error {
	first := r.info().Lock
	mayBeAlive := func() bool {
		return l.isAnothers(first) && r.info().Lock == first && time.Since(readAt) < lockExpiry
	}
	if mayBeAlive() {
		const text = "the cluster is locked by %s; waiting up to %s to see if that run is alive"
		l.copies.Log.Warn(fmt.Sprintf(text, lockHolder(first), lockExpiry))
	}
	for mayBeAlive() {
		if err := wait.Sleep(ctx, pollInterval); err != nil {
			return err
		}
		if err := r.refresh(ctx); err != nil {
			return err
		}
	}
	err := r.update(ctx, func(found node.CopyInfo) (*node.CopyUpdate, error) {
		if err := l.copies.Compare(r.name, found.Revision); err != nil {
			return nil, err
		}
		if l.isAnothers(found.Lock) && found.Lock != first {
			const text = "%s is being changed by %s, with another copy of the state"
			return nil, fail.Locked.Errorf(text, l.copies.Config.Name, lockHolder(found.Lock)).
				Then("wait for that run to end, then fetch its state and its cluster file")
		}
		return &node.CopyUpdate{Lock: l.nextLine(), Revision: found.Revision}, nil
	})
	if err == nil {
		l.keep(r)
	}
	return err
}

// lockHolder returns who holds the lock. It is safe to print, though another run wrote the line.
func lockHolder(line string) string {
	const fields = 4
	if parts := strings.SplitN(line, " ", fields); len(parts) == fields {
		return fmt.Sprintf("%.200s", state.Printable(parts[fields-1]))
	}
	return "an unknown run"
}

// keep renews the lock on a copy until the run ends, or until that control plane has been removed.
func (l *lock) keep(r *replica) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.held, r) {
		return
	}
	l.held = append(l.held, r)
	l.renewers.Go(func() {
		for wait.Sleep(l.renewing, renewInterval) == nil {
			if !l.copies.isCurrent(r) {
				continue
			}
			// Any other failure is that of a machine which is away for now, as during its reboot.
			if err := l.renew(r); errors.Is(err, ErrOutOfDate) {
				l.lost(err)
				return
			}
		}
	})
}

func (l *lock) renew(r *replica) error {
	return r.update(l.renewing, func(found node.CopyInfo) (*node.CopyUpdate, error) {
		if found.Serial == 0 || l.copies.foreign(found) {
			// The copy has been removed, and must not come back.
			return nil, nil
		}
		update := &node.CopyUpdate{Lock: l.nextLine(), Revision: found.Revision}
		return update, l.copies.Compare(r.name, found.Revision)
	})
}

// isCurrent reports whether the replica is still part of the cluster, and has not made way for another of its name.
func (c *Copies) isCurrent(r *replica) bool {
	if c.Attached != nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Store.Read().HasNode(r.name) && c.replicas[r.name] == r
}

// holding lists the replicas that have been locked or swapped, and are still the cluster's.
func (l *lock) holding() []*replica {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.held), func(r *replica) bool { return !l.copies.isCurrent(r) })
}

// endRenewals leaves the lock to expire.
func (l *lock) endRenewals() {
	l.stop()
	l.renewers.Wait()
}

// release unlocks the copies, even after an interrupt. A lock that it cannot remove expires.
func (l *lock) release(ctx context.Context) {
	l.endRenewals()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseLimit)
	defer cancel()
	_ = wait.All(l.holding(), func(r *replica) error {
		return r.update(ctx, func(found node.CopyInfo) (*node.CopyUpdate, error) {
			if !strings.HasPrefix(found.Lock, l.prefix()) {
				return nil, nil
			}
			return &node.CopyUpdate{Revision: found.Revision}, nil
		})
	})
}
