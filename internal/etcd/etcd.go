// Package etcd asks etcd members about themselves.
package etcd

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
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

// Member is one etcd server, reached through its machine.
type Member struct {
	Dial func(ctx context.Context, address string) (net.Conn, error)
	TLS  *tls.Config
}

// Status is what a member says of itself.
type Status struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Leader  bool   `json:"leader"`
	Bytes   int64  `json:"bytes"`
}

// Status returns an error for a member that cannot be reached, has no leader or has raised an alarm.
func (m Member) Status(ctx context.Context) (*Status, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{endpoint}, TLS: m.TLS, Logger: zap.NewNop(), Context: ctx,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(m.Dial)},
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }()
	reply, err := client.Status(ctx, endpoint)
	if err != nil {
		return nil, fmt.Errorf("etcd does not answer: %w", err)
	}
	status := &Status{
		ID: fmt.Sprintf("%x", reply.Header.MemberId), Version: reply.Version,
		Leader: reply.Leader == reply.Header.MemberId, Bytes: reply.DbSize,
	}
	if len(reply.Errors) > 0 {
		return status, fmt.Errorf("etcd reports: %s", strings.Join(reply.Errors, "; "))
	}
	return status, nil
}
