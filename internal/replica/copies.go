package replica

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// Copies is what one command knows of the cluster's copies of the state.
type Copies struct {
	Config *config.Cluster
	Store  *record.Store
	// Host returns the connection to a machine.
	Host func(machine string) host.Conn
	// Attached is set for a cluster that slipway did not make. It returns the API's address, and the one holder there.
	Attached func(context.Context) (name string, _ Holder, _ error)
	// UserOwned reports whether the machines take the user's login key, and not slipway's.
	UserOwned func() bool
	Prompts   *Prompts
	Log       *slog.Logger
	Now       func() time.Time

	mu sync.Mutex
	// answered names the holders whose revision has been compared with the state's.
	answered map[string]bool
	replicas map[string]*replica
	// compared is set once one of those held a copy. One that holds none says nothing about the state.
	compared atomic.Bool
	// lock is set while the command changes the cluster.
	lock atomic.Pointer[lock]
}

// replicaOn returns a control plane's. A new connection, as to a machine that has been replaced, starts afresh.
func (c *Copies) replicaOn(machine string) *replica {
	holder := controlPlane{c.Host(machine)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.replicas == nil {
		c.replicas = map[string]*replica{}
	}
	if known := c.replicas[machine]; known == nil || known.holder != holder {
		c.replicas[machine] = newReplica(machine, holder)
	}
	return c.replicas[machine]
}

// recorded lists the replicas that may hold a copy, in the order in which every run locks them.
func (c *Copies) recorded(ctx context.Context) ([]*replica, error) {
	if c.Attached != nil {
		name, holder, err := c.Attached(ctx)
		if err != nil {
			return nil, err
		}
		return []*replica{newReplica(name, holder)}, nil
	}
	st := c.Store.Read()
	var recorded []*replica
	for _, name := range st.With(config.ControlPlane) {
		// No machine gets a copy before it is pinned and the cluster has its keys.
		if st.Secrets != nil && st.Infra.Machines[name].HostKey != "" {
			recorded = append(recorded, c.replicaOn(name))
		}
	}
	return recorded, nil
}

// foreign reports whether the host has gone to another cluster, so that its copy says nothing about this one.
func (c *Copies) foreign(info node.CopyInfo) bool {
	return info.Cluster != "" && info.Cluster != c.Store.Read().UID
}

// SwapOn gives the control planes the state as it is now. try runs the swap on one machine, and may repeat it.
func (c *Copies) SwapOn(ctx context.Context, controlPlanes []string, try func(machine string, swap func() error) error) error {
	failures := firstThenRest(slices.Sorted(slices.Values(controlPlanes)), func(name string) error {
		return fail.About(name, try(name, func() error { return c.swap(ctx, c.replicaOn(name)) }))
	})
	if err := errors.Join(failures...); err != nil || !c.Store.Read().Supersedes {
		return err
	}
	return c.Store.Update(ctx, func(st *record.State) { st.Supersedes = false })
}

// SwapAll gives every recorded control plane the state as it is now.
func (c *Copies) SwapAll(ctx context.Context) error {
	recorded, err := c.recorded(ctx)
	if err != nil {
		return err
	}
	return errors.Join(c.swapEach(ctx, recorded)...)
}

func (c *Copies) swapEach(ctx context.Context, replicas []*replica) []error {
	return firstThenRest(replicas, func(r *replica) error { return c.swap(ctx, r) })
}

// swap gives the holder the state as it is now, unless it has one that this state does not descend from.
func (c *Copies) swap(ctx context.Context, r *replica) error {
	held := c.lock.Load()
	err := r.update(ctx, func(found node.CopyInfo) (*node.CopyUpdate, error) {
		if c.foreign(found) {
			return nil, fail.Refused.Errorf("the host belongs to another slipway cluster").Then("take it out of the file")
		}
		if st := c.Store.Read(); st.Supersedes && !st.DescendsFrom(found.Revision) {
			if err := c.Store.Update(ctx, func(st *record.State) { st.Overrule(found.Revision) }); err != nil {
				return nil, err
			}
		}
		if err := c.Compare(r.name, found.Revision); err != nil {
			return nil, err
		}
		st := c.Store.Read()
		content, err := st.EncodeCopy(c.Config.Name)
		update := &node.CopyUpdate{Lock: found.Lock, Content: content, Revision: st.Revision()}
		if held != nil {
			update.Lock = held.nextLine()
		}
		return update, err
	})
	if err == nil && held != nil {
		held.keep(r)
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
	if errors.Is(first, ErrOutOfDate) {
		return []error{first}
	}
	return append([]error{first}, wait.Errors(items[1:], work)...)
}
