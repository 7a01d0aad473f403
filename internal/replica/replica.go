// Package replica keeps the copies of the state that a cluster holds itself. With them it refuses a state that is
// out of date, and lets only one run at a time change the cluster.
package replica

import (
	"context"
	"errors"
	"sync/atomic"

	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// Holder is where a cluster keeps one copy: on a control plane, or in the API of a cluster that slipway only attaches to.
type Holder interface {
	Read(context.Context) (node.CopyInfo, error)
	// Swap makes the update only if the copy still has that tag. Either way, it describes the copy as it then is.
	Swap(ctx context.Context, tag string, update node.CopyUpdate) (_ node.CopyInfo, swapped bool, _ error)
}

type controlPlane struct{ conn host.Conn }

func (h controlPlane) Read(ctx context.Context) (node.CopyInfo, error) {
	return node.ReadCopy(ctx, h.conn)
}

func (h controlPlane) Swap(ctx context.Context, tag string, update node.CopyUpdate) (node.CopyInfo, bool, error) {
	return node.SwapCopy(ctx, h.conn, tag, update)
}

// replica is one holder, with what it last said.
type replica struct {
	name   string
	holder Holder
	last   atomic.Pointer[node.CopyInfo]
	// rejected is set if the last read failed because the machine did not accept the login key.
	rejected atomic.Bool
	// updating admits one update at a time, or the lock's renewals could overtake a slow swap for ever.
	updating wait.Mutex
}

func newReplica(name string, holder Holder) *replica {
	return &replica{name: name, holder: holder, updating: wait.NewMutex()}
}

// info is zero until the holder has answered.
func (r *replica) info() node.CopyInfo {
	if last := r.last.Load(); last != nil {
		return *last
	}
	return node.CopyInfo{}
}

func (r *replica) refresh(ctx context.Context) error {
	info, err := r.holder.Read(ctx)
	r.rejected.Store(errors.Is(err, host.ErrRejected))
	if err == nil {
		r.last.Store(&info)
	}
	return err
}

// update compares and swaps until it succeeds. decide is given what the holder has, and returns nil to leave it so.
func (r *replica) update(ctx context.Context, decide func(node.CopyInfo) (*node.CopyUpdate, error)) error {
	if err := r.updating.Lock(ctx); err != nil {
		return err
	}
	defer r.updating.Unlock()
	for found := r.info(); ; {
		update, err := decide(found)
		if update == nil || err != nil {
			return err
		}
		now, swapped, err := r.holder.Swap(ctx, found.Tag, *update)
		if err != nil {
			return err
		}
		r.last.Store(&now)
		if swapped {
			return nil
		}
		if now.Tag == found.Tag {
			return errors.New("the copy of the state was not replaced, though nothing else has changed it")
		}
		found = now
	}
}
