package etcd

import (
	"context"
	"fmt"
	"io"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Snapshot is LocalSnapshot, once the member has caught up with every acknowledged write.
func (m Member) Snapshot(ctx context.Context, use func(io.Reader) error) error {
	// A read through the quorum makes the member catch up.
	_, err := ask(ctx, m, func(ctx context.Context, c *clientv3.Client) (*clientv3.GetResponse, error) {
		return c.Get(ctx, "health")
	})
	if err != nil {
		return fmt.Errorf("etcd does not answer with a quorum: %w", err)
	}
	return m.LocalSnapshot(ctx, use)
}

// LocalSnapshot streams the member's database, which ends in its SHA-256. It needs no quorum.
func (m Member) LocalSnapshot(ctx context.Context, use func(io.Reader) error) error {
	// The stream itself would wait for ever for a member that is down.
	if _, err := m.Revision(ctx); err != nil {
		return fmt.Errorf("etcd does not answer: %w", err)
	}
	client, err := m.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	snapshot, err := client.Snapshot(ctx)
	if err != nil {
		return fmt.Errorf("asking etcd for a snapshot: %w", err)
	}
	defer func() { _ = snapshot.Close() }()
	return use(snapshot)
}

// Revision is the latest that the member has applied. It needs no quorum.
func (m Member) Revision(ctx context.Context) (int64, error) {
	return ask(ctx, m, func(ctx context.Context, c *clientv3.Client) (int64, error) {
		reply, err := c.Status(ctx, endpoint)
		if err != nil {
			return 0, err
		}
		return reply.Header.Revision, nil
	})
}
