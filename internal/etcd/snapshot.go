package etcd

import (
	"context"
	"fmt"
	"io"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Snapshot is LocalSnapshot, once the member has caught up with every acknowledged write.
func (c Client) Snapshot(ctx context.Context, use func(io.Reader) error) error {
	// A read through the quorum makes the member catch up.
	_, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.GetResponse, error) {
		return client.Get(ctx, "health")
	})
	if err != nil {
		return fmt.Errorf("etcd does not answer with a quorum: %w", err)
	}
	return c.LocalSnapshot(ctx, use)
}

// LocalSnapshot streams the member's database, which ends in its SHA-256. It needs no quorum.
func (c Client) LocalSnapshot(ctx context.Context, use func(io.Reader) error) error {
	// The stream itself would wait for ever for a member that is down.
	if _, err := c.Revision(ctx); err != nil {
		return fmt.Errorf("etcd does not answer: %w", err)
	}
	client, err := c.connect(ctx)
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
func (c Client) Revision(ctx context.Context) (int64, error) {
	return ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (int64, error) {
		reply, err := client.Status(ctx, endpoint)
		if err != nil {
			return 0, err
		}
		return reply.Header.Revision, nil
	})
}
