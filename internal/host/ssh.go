package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"slipway/internal/fail"
)

// maxSessions stays under sshd's default MaxSessions of 10.
const maxSessions = 8

var (
	// ErrClosedPort is a Dial that reached its address and was refused there.
	ErrClosedPort = errors.New("nothing answers")
	// ErrNoRoute is a Dial that the machine tried, and that timed out or found no way to its address.
	ErrNoRoute = errors.New("cannot be reached")
	// ErrNoForwarding is a Dial that the machine's sshd would not try.
	ErrNoForwarding = errors.New("sshd does not allow TCP forwarding")
	// ErrBroken is a command whose connection broke under it. It may or may not have run.
	ErrBroken = errors.New("the connection broke")
)

// SSH is a Conn that keeps one connection to its machine.
type SSH struct {
	link     link
	sessions *semaphore.Weighted
	log      *slog.Logger
}

// NewSSH dials nothing yet. It calls locate before every dial, since a restart can move a machine's port.
func NewSSH(locate func(context.Context) (Target, error), log *slog.Logger) *SSH {
	return &SSH{link: link{locate: locate, dialling: semaphore.NewWeighted(1)}, sessions: semaphore.NewWeighted(maxSessions), log: log}
}

// Run implements Conn.
func (s *SSH) Run(ctx context.Context, cmd Cmd) error {
	started := time.Now()
	var stderr tail
	err := s.withSession(ctx, func(session *ssh.Session) error {
		session.Stdin = strings.NewReader(launchLine(cmd.Argv))
		if cmd.Stdin != nil {
			session.Stdin = io.MultiReader(session.Stdin, cmd.Stdin)
		}
		session.Stdout, session.Stderr = cmd.Stdout, &stderr
		return session.Run(launcher)
	})
	s.log.Debug("ssh", "command", cmd.String(), "took", time.Since(started).Round(time.Millisecond), "ok", err == nil)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return &ExitError{Command: cmd.String(), Status: exit.ExitStatus(), Stderr: stderr.String()}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

func (s *SSH) withSession(ctx context.Context, use func(*ssh.Session) error) error {
	if err := s.sessions.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.sessions.Release(1)
	client, err := s.link.get(ctx)
	if err != nil {
		return err
	}
	finished := make(chan struct{})
	defer close(finished)
	// A dead peer never confirms that a session has closed; only dropping the link frees the caller.
	defer context.AfterFunc(ctx, func() {
		select {
		case <-finished:
		case <-time.After(time.Second):
			s.link.drop(client)
		}
	})()
	session, err := client.NewSession()
	if err == nil {
		defer func() { _ = session.Close() }()
		defer context.AfterFunc(ctx, func() { _ = session.Close() })()
		err = use(session)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Dial implements Conn.
func (s *SSH) Dial(ctx context.Context, address string) (net.Conn, error) {
	client, err := s.link.get(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := client.DialContext(ctx, "tcp", address)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, dialError(address, refusal)
	}
	return conn, err
}

func dialError(address string, refusal *ssh.OpenChannelError) error {
	message := strings.ToLower(refusal.Message)
	switch {
	// OpenSSH says "open failed" when it did not try, under either reason; otherwise it gives the system's error.
	case refusal.Reason == ssh.Prohibited, message == "open failed":
		return fail.Refused.Errorf("dial %s: %w", address, ErrNoForwarding).
			Then("in that host's sshd_config set AllowTcpForwarding local, and lift DisableForwarding and PermitOpen; take no-port-forwarding and restrict off the key")
	case refusal.Reason != ssh.ConnectionFailed:
		return fmt.Errorf("dial %s: %s", address, message)
	case strings.Contains(message, "refused"):
		return fmt.Errorf("dial %s: %w (%s)", address, ErrClosedPort, message)
	}
	return fmt.Errorf("dial %s: %w (%s)", address, ErrNoRoute, message)
}

// Close ends the connection, if there is one.
func (s *SSH) Close() { s.link.close() }

// Connect logs in, unless it already has.
func (s *SSH) Connect(ctx context.Context) error {
	_, err := s.link.get(ctx)
	return err
}
