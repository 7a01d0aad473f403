package etcd

import (
	"bytes"
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// A value can be over a megabyte.
	pageSize  = 100
	pageLimit = time.Minute
)

// KeysWithout returns the keys under folder whose values do not start with prefix.
func (c Client) KeysWithout(ctx context.Context, folder, prefix string) (keys []string, _ error) {
	client, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }()
	for from := folder; ; {
		ctx, cancel := context.WithTimeout(ctx, pageLimit)
		page, err := client.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(folder)), clientv3.WithLimit(pageSize))
		cancel()
		if err != nil {
			return nil, err
		}
		for _, entry := range page.Kvs {
			if from = string(entry.Key) + "\x00"; !bytes.HasPrefix(entry.Value, []byte(prefix)) {
				keys = append(keys, string(entry.Key))
			}
		}
		if !page.More {
			return keys, nil
		}
	}
}
