// Package etcd asks etcd members about themselves, changes who they are, and frees their space.
package etcd

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"slipway/internal/wait"
)

const (
	// endpoint is every member's address as its own machine sees it.
	endpoint       = "https://127.0.0.1:2379"
	requestTimeout = 5 * time.Second
)

// Client talks to one etcd member, through its machine.
type Client struct {
	Dial func(ctx context.Context, address string) (net.Conn, error)
	TLS  *tls.Config
}

// ask runs one short request on a connection of its own.
func ask[T any](ctx context.Context, c Client, request func(context.Context, *clientv3.Client) (T, error)) (reply T, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait.Stretched(ctx, requestTimeout))
	defer cancel()
	client, err := c.connect(ctx)
	if err != nil {
		return reply, err
	}
	defer func() { _ = client.Close() }()
	return request(ctx, client)
}

func (c Client) connect(ctx context.Context) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{
		Endpoints: []string{endpoint}, TLS: c.TLS, Logger: zap.NewNop(), Context: ctx,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(c.Dial)},
	})
}
