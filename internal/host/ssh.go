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
)

// maxSessions stays under sshd's default MaxSessions of 10.
const maxSessions = 8

// ErrClosedPort is a Dial that the machine tried and could not complete.
var ErrClosedPort = errors.New("nothing answers")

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
		if refusal.Reason == ssh.ConnectionFailed {
			return nil, fmt.Errorf("dial %s: %w (%s)", address, ErrClosedPort, strings.ToLower(refusal.Message))
		}
		return nil, fmt.Errorf("dial %s: %s", address, strings.ToLower(refusal.Message))
	}
	return conn, err
}

// Close ends the connection, if there is one.
func (s *SSH) Close() { s.link.close() }

// Connect logs in, unless it already has.
func (s *SSH) Connect(ctx context.Context) error {
	_, err := s.link.get(ctx)
	return err
}
