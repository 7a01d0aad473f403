package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"slipway/internal/fail"
)

const connectTimeout = 10 * time.Second

// ErrRejected is a machine that has proved its host key, and accepts none of the login keys.
var ErrRejected = errors.New("the login was rejected")

// Target says where a machine's sshd is and how each side proves who it is.
type Target struct {
	Address string
	User    string
	Login   ssh.Signer
	// MoreLogins are offered after Login, in order.
	MoreLogins []ssh.Signer
	// HostKey is the pinned key, as in authorized_keys.
	HostKey string
	// IfKeyChanged is the next action for a host that shows another key.
	IfKeyChanged string
	// Timeout bounds one login, if the default will not do.
	Timeout time.Duration
	// SudoPassword is called only if sudo wants one.
	SudoPassword func(context.Context) (string, error)
	// Via, if set, opens the connection to Address in place of this computer's network.
	Via func(ctx context.Context, address string) (net.Conn, error)
}

func (t Target) named(err error) error { return fmt.Errorf("ssh %s@%s: %w", t.User, t.Address, err) }

// connect backs off from an sshd that hangs up before the key exchange, as one does beyond its MaxStartups.
func connect(ctx context.Context, target Target, trust trust) (*connection, error) {
	limit := cmp.Or(target.Timeout, connectTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s", limit))
	defer cancel()
	dial := target.Via
	if dial == nil {
		dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		socket, err := dial(ctx, target.Address)
		if err != nil {
			return nil, err
		}
		client, shed, err := handshake(ctx, socket, target, trust)
		if !shed {
			return client, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("sshd keeps hanging up, as it does beyond MaxStartups or for a banned address: %w", err)
		case <-time.After(pause + rand.N(pause)):
		}
	}
}

func handshake(ctx context.Context, socket net.Conn, target Target, trust trust) (_ *connection, shed bool, err error) {
	logins := target.MoreLogins
	if target.Login != nil {
		logins = append([]ssh.Signer{target.Login}, logins...)
	}
	var greeted atomic.Bool
	config := &ssh.ClientConfig{
		User: target.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(logins...)}, HostKeyAlgorithms: trust.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, served ssh.PublicKey) error {
			greeted.Store(true)
			return trust.check(served)
		},
	}
	// Closing a socket that runs through a silent bastion wakes no reader, so the handshake is left behind.
	client := &connection{target: target, socket: &batchedConn{Conn: socket}, probing: semaphore.NewWeighted(1)}
	done := make(chan error, 1)
	go func() {
		conn, channels, requests, err := ssh.NewClientConn(client.socket, target.Address, config)
		if err == nil {
			client.Client = ssh.NewClient(conn, channels, requests)
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		_ = socket.Close()
		return nil, false, context.Cause(ctx)
	case err = <-done:
	}
	if err == nil {
		return client, false, nil
	}
	if verdict, ok := errors.AsType[*fail.Error](err); ok {
		return nil, false, verdict
	}
	if _, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return nil, false, fail.Refused.Errorf("%w", err).Then("allow one of the offered algorithms in the host's sshd_config, and reload sshd")
	}
	text := strings.ToLower(err.Error())
	if strings.Contains(text, "unable to authenticate") || strings.Contains(text, "too many authentication failures") {
		return nil, false, fail.Refused.Errorf("%w (keys: %s)", ErrRejected, fingerprints(logins)).
			Then("check the user, and name a key that is in that user's authorized_keys; slipway does not log in with a password")
	}
	_, reset := errors.AsType[*net.OpError](err)
	return nil, !greeted.Load() && (reset || errors.Is(err, io.EOF)), err
}

func fingerprints(logins []ssh.Signer) string {
	var prints []string
	for _, login := range logins {
		prints = append(prints, ssh.FingerprintSHA256(login.PublicKey()))
	}
	return strings.Join(prints, ", ")
}
