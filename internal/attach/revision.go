package attach

import (
	"context"

	"slipway/internal/addon"
	"slipway/internal/node"
	"slipway/internal/replica"
)

// Holder returns the API's address, and where the cluster keeps the revision of its state.
func (c *Cluster) Holder(ctx context.Context) (string, replica.Holder, error) {
	session, err := c.LogIn(ctx)
	if err != nil {
		return "", nil, err
	}
	return session.Endpoint, revisionHolder{c.Target(session)}, nil
}

// revisionHolder keeps the revision and the lock in the API, and never the state's content.
type revisionHolder struct{ target addon.Target }

func (h revisionHolder) Read(ctx context.Context) (node.CopyInfo, error) {
	held, err := h.target.ReadRevision(ctx)
	return node.CopyInfo{Revision: node.Revision{ID: held.ID, Serial: held.Serial}, Lock: held.Lock, Tag: held.Tag}, err
}

func (h revisionHolder) Swap(ctx context.Context, tag string, update node.CopyUpdate) (node.CopyInfo, bool, error) {
	revision := addon.Revision{ID: update.Revision.ID, Serial: update.Revision.Serial, Lock: update.Lock, Tag: tag}
	swapped, err := h.target.SwapRevision(ctx, revision)
	if err != nil {
		return node.CopyInfo{}, false, err
	}
	info, err := h.Read(ctx)
	return info, swapped, err
}
