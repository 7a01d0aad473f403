package etcd

import (
	"context"
	"fmt"
	"io"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Snapshot streams the member's database, which ends in its SHA-256.
func (m Member) Snapshot(ctx context.Context, use func(io.Reader) error) error {
	client, err := m.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	// A read through the quorum makes the member catch up with every acknowledged write.
	catchUp, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := client.Get(catchUp, "health"); err != nil {
		return fmt.Errorf("etcd does not answer with a quorum: %w", err)
	}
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
