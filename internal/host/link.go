package host

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"slipway/internal/fail"
)

const (
	connectTimeout    = 10 * time.Second
	keepaliveInterval = 5 * time.Second
	keepaliveTimeout  = 30 * time.Second
)

// Target says where a machine's sshd is and how each side proves who it is.
type Target struct {
	Address string
	User    string
	Login   ssh.Signer
	// HostKey is the pinned key, as in authorized_keys.
	HostKey string
	// Via, if set, opens the connection to Address in place of this computer's network.
	Via func(ctx context.Context, address string) (net.Conn, error)
}

// link is one SSH connection, made on first use and again whenever it has broken.
type link struct {
	locate func(context.Context) (Target, error)

	// dialling admits one caller at a time, and lets the others give up.
	dialling *semaphore.Weighted
	client   atomic.Pointer[ssh.Client]
}

func (l *link) get(ctx context.Context) (*ssh.Client, error) {
	if err := l.dialling.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.dialling.Release(1)
	if client := l.client.Load(); client != nil {
		return client, nil
	}
	target, err := l.locate(ctx)
	if err != nil {
		return nil, err
	}
	client, err := connect(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("ssh %s@%s: %w", target.User, target.Address, err)
	}
	l.client.Store(client)
	go l.watch(client)
	return client, nil
}

// watch forgets the client once it closes, and closes it when the other end falls silent.
func (l *link) watch(client *ssh.Client) {
	closed := make(chan struct{})
	go func() {
		_ = client.Wait()
		l.drop(client)
		close(closed)
	}()
	for {
		select {
		case <-closed:
			return
		case <-time.After(keepaliveInterval):
			silence := time.AfterFunc(keepaliveTimeout, func() { l.drop(client) })
			_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil)
			silence.Stop()
		}
	}
}

func (l *link) drop(client *ssh.Client) {
	l.client.CompareAndSwap(client, nil)
	_ = client.Close()
}

func (l *link) close() {
	if client := l.client.Load(); client != nil {
		l.drop(client)
	}
}

func connect(ctx context.Context, target Target) (*ssh.Client, error) {
	pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(target.HostKey))
	if err != nil {
		return nil, fmt.Errorf("reading the pinned host key: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	dial := target.Via
	if dial == nil {
		dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	socket, err := dial(ctx, target.Address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	conn, channels, requests, err := ssh.NewClientConn(&batchedConn{Conn: socket}, target.Address, &ssh.ClientConfig{
		User:              target.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(target.Login)},
		HostKeyAlgorithms: []string{pinned.Type()},
		HostKeyCallback: func(_ string, _ net.Addr, served ssh.PublicKey) error {
			if bytes.Equal(served.Marshal(), pinned.Marshal()) {
				return nil
			}
			return fail.Refused.Errorf("the host key is %s, not the pinned %s", ssh.FingerprintSHA256(served), ssh.FingerprintSHA256(pinned)).
				Then("find out why the key changed; put the old one back, or make the machine anew")
		},
	})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(conn, channels, requests), nil
}
