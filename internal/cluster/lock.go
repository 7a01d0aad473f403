package cluster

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
)

// lockTiming is a variable so that tests need not wait.
var lockTiming = struct{ renew, expire, poll, release time.Duration }{
	renew: 5 * time.Second, expire: 30 * time.Second, poll: 500 * time.Millisecond, release: 3 * time.Second,
}

// clusterLock is a lease on the cluster's copies of the state. The state's own lock covers one folder; this one keeps out
// a run from another folder whose state is just as new, such as a copy that was made a moment ago.
//
// It is the line "PLACE RUN COUNT HOLDER" beside each copy. The count rises with each renewal, so a rival needs
// no clock but its own to tell a live holder from a dead one.
type clusterLock struct {
	cluster *Cluster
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
	held []*remoteCopy
}

func (c *Cluster) newLock(ctx context.Context, lost context.CancelCauseFunc) *clusterLock {
	l := &clusterLock{cluster: c, place: c.ledger.store.Place(), holder: state.DescribeRun(), lost: lost}
	l.renewing, l.stop = context.WithCancel(ctx)
	return l
}

func (l *clusterLock) prefix() string { return l.place + " " + l.cluster.ledger.run + " " }

func (l *clusterLock) nextLine() string {
	return fmt.Sprintf("%s%d %s", l.prefix(), l.renewals.Add(1), l.holder)
}

// rivals reports whether the line is that of a run from another place.
func (l *clusterLock) rivals(line string) bool {
	return line != "" && !strings.HasPrefix(line, l.place+" ")
}

// acquire locks one copy, as it was read at that time. A rival's lock is watched until it is renewed, is released or expires.
func (l *clusterLock) acquire(ctx context.Context, rc *remoteCopy, readAt time.Time) error {
	first := rc.info().Lock
	if l.rivals(first) && time.Since(readAt) < lockTiming.expire {
		l.cluster.options.Log.Warn(fmt.Sprintf("the cluster is locked by %s; waiting up to %s to see if that run is alive",
			lockHolder(first), lockTiming.expire))
	}
	for l.rivals(first) && rc.info().Lock == first && time.Since(readAt) < lockTiming.expire {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(lockTiming.poll):
		}
		if err := rc.refresh(ctx); err != nil {
			return err
		}
	}
	err := rc.update(ctx, func(found node.CopyInfo) (*node.CopyUpdate, error) {
		if err := l.cluster.compareRevision(rc.name, found.Revision); err != nil {
			return nil, err
		}
		if l.rivals(found.Lock) && found.Lock != first {
			return nil, fail.Locked.Errorf("%s is being changed by %s, with another copy of the state", l.cluster.Name(), lockHolder(found.Lock)).
				Then("wait for that run to end, then fetch its state and its cluster file")
		}
		return &node.CopyUpdate{Lock: l.nextLine(), Revision: found.Revision}, nil
	})
	if err == nil {
		l.keep(rc)
	}
	return err
}

// lockHolder is safe to print, though another run wrote the line.
func lockHolder(line string) string {
	const fields = 4
	if parts := strings.SplitN(line, " ", fields); len(parts) == fields {
		return fmt.Sprintf("%.200s", state.Printable(parts[fields-1]))
	}
	return "an unknown run"
}

// keep renews the lock on a copy until the run ends, or until that control plane has been removed.
func (l *clusterLock) keep(rc *remoteCopy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.held, rc) {
		return
	}
	l.held = append(l.held, rc)
	l.renewers.Go(func() {
		for {
			select {
			case <-l.renewing.Done():
				return
			case <-time.After(lockTiming.renew):
			}
			if !l.cluster.stillHolds(rc) {
				continue
			}
			// Any other failure is that of a machine which is away for now, as during its reboot.
			if err := l.renew(rc); errors.Is(err, errOutOfDate) {
				l.lost(err)
				return
			}
		}
	})
}

func (l *clusterLock) renew(rc *remoteCopy) error {
	return rc.update(l.renewing, func(found node.CopyInfo) (*node.CopyUpdate, error) {
		if found.Serial == 0 || l.cluster.foreign(found) {
			return nil, nil // the copy has been removed, and must not come back
		}
		update := &node.CopyUpdate{Lock: l.nextLine(), Revision: found.Revision}
		return update, l.cluster.compareRevision(rc.name, found.Revision)
	})
}

// stillHolds reports whether the store is still part of the cluster, and has not made way for another of its name.
func (c *Cluster) stillHolds(rc *remoteCopy) bool {
	if c.Attached() {
		return true
	}
	_, recorded := c.ledger.read().Nodes[rc.name]
	c.copies.mu.Lock()
	defer c.copies.mu.Unlock()
	return recorded && c.copies.remote[rc.name] == rc
}

// holding lists the copies that have been locked or swapped, and are still the cluster's.
func (l *clusterLock) holding() []*remoteCopy {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.held), func(rc *remoteCopy) bool { return !l.cluster.stillHolds(rc) })
}

// endRenewals leaves the lock to expire.
func (l *clusterLock) endRenewals() {
	l.stop()
	l.renewers.Wait()
}

// release works after an interrupt too. A lock that it cannot remove expires.
func (l *clusterLock) release(ctx context.Context) {
	l.endRenewals()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTiming.release)
	defer cancel()
	_ = each(l.holding(), func(rc *remoteCopy) error {
		return rc.update(ctx, func(found node.CopyInfo) (*node.CopyUpdate, error) {
			if !strings.HasPrefix(found.Lock, l.prefix()) {
				return nil, nil
			}
			return &node.CopyUpdate{Revision: found.Revision}, nil
		})
	})
}
