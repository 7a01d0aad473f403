// Package etcd asks etcd members about themselves, and changes who they are.
package etcd

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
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

// Status is what a member says of itself.
type Status struct {
	ID      ID     `json:"id"`
	Version string `json:"version"`
	Leader  bool   `json:"leader"`
	Learner bool   `json:"learner,omitempty"`
	Bytes   int64  `json:"bytes"`
	// Full is set while the NOSPACE alarm stands. The member still votes, and serves reads and deletions.
	Full bool `json:"full,omitempty"`
}

// ask runs one short request on a connection of its own.
func ask[T any](ctx context.Context, c Client, request func(context.Context, *clientv3.Client) (T, error)) (reply T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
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

// Status returns an error for a member that cannot be reached, has no leader or has raised an alarm other than NOSPACE.
func (c Client) Status(ctx context.Context) (*Status, error) {
	reply, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.StatusResponse, error) {
		return client.Status(ctx, endpoint)
	})
	if err != nil {
		return nil, fmt.Errorf("etcd does not answer: %w", err)
	}
	status := &Status{
		ID: ID(reply.Header.MemberId), Version: reply.Version,
		Leader: reply.Leader == reply.Header.MemberId, Learner: reply.IsLearner, Bytes: reply.DbSize,
	}
	problems := slices.DeleteFunc(slices.Clone(reply.Errors), func(problem string) bool { return strings.Contains(problem, "NOSPACE") })
	status.Full = len(problems) < len(reply.Errors)
	if len(problems) > 0 {
		return status, fmt.Errorf("etcd reports: %s", strings.Join(problems, "; "))
	}
	return status, nil
}
