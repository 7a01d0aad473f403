package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"slipway/internal/addon"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// copyStore is where a cluster itself holds the revision of its state: a control plane, or an attached cluster's API.
type copyStore interface {
	read(context.Context) (node.CopyInfo, error)
	// swap makes the update only if the copy still has that tag. Either way, it describes the copy as it then is.
	swap(ctx context.Context, tag string, update node.CopyUpdate) (_ node.CopyInfo, swapped bool, _ error)
}

type controlPlaneStore struct{ conn host.Conn }

func (s controlPlaneStore) read(ctx context.Context) (node.CopyInfo, error) {
	return node.ReadCopy(ctx, s.conn)
}

func (s controlPlaneStore) swap(ctx context.Context, tag string, update node.CopyUpdate) (node.CopyInfo, bool, error) {
	return node.SwapCopy(ctx, s.conn, tag, update)
}

// apiStore keeps the revision and the lock, and never the state's content.
type apiStore struct{ site addon.Site }

func (s apiStore) read(ctx context.Context) (node.CopyInfo, error) {
	held, err := s.site.ReadRevision(ctx)
	return node.CopyInfo{Revision: node.Revision{ID: held.ID, Serial: held.Serial}, Lock: held.Lock, Tag: held.Tag}, err
}

func (s apiStore) swap(ctx context.Context, tag string, update node.CopyUpdate) (node.CopyInfo, bool, error) {
	swapped, err := s.site.SwapRevision(ctx, addon.Revision{ID: update.Revision.ID, Serial: update.Revision.Serial, Lock: update.Lock, Tag: tag})
	if err != nil {
		return node.CopyInfo{}, false, err
	}
	info, err := s.read(ctx)
	return info, swapped, err
}

// remoteCopy is one store, with what it last said.
type remoteCopy struct {
	name  string
	store copyStore
	last  atomic.Pointer[node.CopyInfo]
	// rejected is set if the last read failed because the machine did not accept the login key.
	rejected atomic.Bool
	// updating admits one update at a time, or the lock's renewals could overtake a slow swap for ever.
	updating *semaphore.Weighted
}

func newRemoteCopy(name string, store copyStore) *remoteCopy {
	return &remoteCopy{name: name, store: store, updating: semaphore.NewWeighted(1)}
}

// info is zero until the store has answered.
func (rc *remoteCopy) info() node.CopyInfo {
	if last := rc.last.Load(); last != nil {
		return *last
	}
	return node.CopyInfo{}
}

func (rc *remoteCopy) refresh(ctx context.Context) error {
	info, err := rc.store.read(ctx)
	rc.rejected.Store(errors.Is(err, host.ErrRejected))
	if err == nil {
		rc.last.Store(&info)
	}
	return err
}

// update compares and swaps until it succeeds. decide is given what the store holds, and returns nil to leave it so.
func (rc *remoteCopy) update(ctx context.Context, decide func(node.CopyInfo) (*node.CopyUpdate, error)) error {
	if err := rc.updating.Acquire(ctx, 1); err != nil {
		return err
	}
	defer rc.updating.Release(1)
	for found := rc.info(); ; {
		update, err := decide(found)
		if update == nil || err != nil {
			return err
		}
		now, swapped, err := rc.store.swap(ctx, found.Tag, *update)
		if err != nil {
			return err
		}
		rc.last.Store(&now)
		if swapped {
			return nil
		}
		if now.Tag == found.Tag {
			return errors.New("the copy of the state was not replaced, though nothing else has changed it")
		}
		found = now
	}
}

// copies is what one command knows of the cluster's copies of the state.
type copies struct {
	// connect is set by tests, in place of SSH.
	connect func(controlPlane string) host.Conn

	mu sync.Mutex
	// answered names the stores whose revision has been compared with the state's.
	answered map[string]bool
	// compared is set once one of those held a copy. One that holds none says nothing about the state.
	compared atomic.Bool
	remote   map[string]*remoteCopy
	// lock is set while the command changes the cluster.
	lock atomic.Pointer[clusterLock]
}

func (s *copies) noteAnswer(name string, held node.Revision) {
	if held.Serial > 0 {
		s.compared.Store(true)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered = writable(s.answered)
	s.answered[name] = true
}

func (s *copies) whoAnswered() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.answered))
}

// copyOn returns a control plane's copy. A new connection, as to a machine that has been replaced, starts afresh.
func (c *Cluster) copyOn(name string) *remoteCopy {
	store := controlPlaneStore{c.conn(name)}
	if c.copies.connect != nil {
		store.conn = c.copies.connect(name)
	}
	c.copies.mu.Lock()
	defer c.copies.mu.Unlock()
	if known := c.copies.remote[name]; known == nil || known.store != store {
		c.copies.remote = writable(c.copies.remote)
		c.copies.remote[name] = newRemoteCopy(name, store)
	}
	return c.copies.remote[name]
}

// recordedCopies lists the stores that may hold a copy, in the order in which every run locks them.
func (c *Cluster) recordedCopies(ctx context.Context) ([]*remoteCopy, error) {
	if c.Attached() {
		g, err := c.visit(ctx)
		if err != nil {
			return nil, err
		}
		return []*remoteCopy{newRemoteCopy(g.Endpoint, apiStore{c.site(g.Client)})}, nil
	}
	r := c.ledger.read()
	var recorded []*remoteCopy
	for _, name := range slices.Sorted(slices.Values(r.with(config.ControlPlane))) {
		// No machine gets a copy before it is pinned and the cluster has its keys.
		if r.Secrets != nil && r.Infra.Machines[name].HostKey != "" {
			recorded = append(recorded, c.copyOn(name))
		}
	}
	return recorded, nil
}

// foreign reports whether the host has gone to another cluster, so that its copy says nothing about this one.
func (c *Cluster) foreign(info node.CopyInfo) bool {
	return info.Cluster != "" && info.Cluster != c.ledger.read().UID
}

// swapCopy gives the store the state as it is now, unless it holds one that this state does not descend from.
func (c *Cluster) swapCopy(ctx context.Context, rc *remoteCopy) error {
	lock := c.copies.lock.Load()
	err := rc.update(ctx, func(found node.CopyInfo) (*node.CopyUpdate, error) {
		if c.foreign(found) {
			return nil, fail.Refused.Errorf("the host belongs to another slipway cluster").Then("take it out of the file")
		}
		if r := c.ledger.read(); r.Supersedes && !r.descendsFrom(found.Revision) {
			if err := c.ledger.write(ctx, func(r *record) { r.overrule(found.Revision) }); err != nil {
				return nil, err
			}
		}
		if err := c.compareRevision(rc.name, found.Revision); err != nil {
			return nil, err
		}
		r := c.ledger.read()
		content, err := c.copyOf(r)
		update := &node.CopyUpdate{Lock: found.Lock, Content: content, Revision: r.revision()}
		if lock != nil {
			update.Lock = lock.nextLine()
		}
		return update, err
	})
	if err == nil && lock != nil {
		lock.keep(rc)
	}
	return err
}

// firstThenRest does the work on the first item alone, and then on the others at once. So of two runs that race, the one
// that finds itself out of date there has touched no other. It returns each item's error.
func firstThenRest[T any](items []T, work func(T) error) []error {
	if len(items) == 0 {
		return nil
	}
	first := work(items[0])
	if errors.Is(first, errOutOfDate) {
		return []error{first}
	}
	rest := wait.EachOf(parallelHosts, items[1:], func(_ int, item T) error { return work(item) })
	return append([]error{first}, rest...)
}
