package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"slipway/internal/fail"
	"slipway/internal/failpoint"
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

	errStale = fmt.Errorf("%w while idle", ErrBroken)
)

// SSH is a Conn that keeps one connection to its machine. A user other than root goes through sudo.
type SSH struct {
	link     link
	sessions *semaphore.Weighted
	// retired counts the sessions that the machine's sshd turned out not to allow.
	retired atomic.Int32
	log     *slog.Logger

	// extra holds the connections of OverConnection, by number.
	extraMu sync.Mutex
	extra   map[int]*SSH
}

// NewSSH returns a connection that dials on first use.
// It calls locate before every dial, since a restart can move a machine's port.
func NewSSH(locate func(context.Context) (Target, error), log *slog.Logger) *SSH {
	return &SSH{
		link:     link{locate: locate, keepalive: keepaliveInterval, dialling: semaphore.NewWeighted(1)},
		sessions: semaphore.NewWeighted(maxSessions), log: log, extra: map[int]*SSH{},
	}
}

// Run implements Conn.
func (s *SSH) Run(ctx context.Context, cmd Cmd) error {
	s = s.chosen(ctx)
	started := time.Now()
	var stderr tail
	err := s.runAsRoot(ctx, cmd, &stderr)
	s.log.Debug("ssh", "command", cmd.String(), "took", time.Since(started).Round(time.Millisecond), "ok", err == nil)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return &ExitError{Command: cmd.String(), Status: exit.ExitStatus(), Stderr: stderr.String()}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	failpoint.Reach(ctx, failpoint.During)
	return nil
}

func (s *SSH) runAsRoot(ctx context.Context, cmd Cmd, stderr io.Writer) error {
	return s.onLiveConnection(ctx, func(c *connection) error {
		prefix, err := s.rootPrefix(ctx, c)
		if err != nil {
			return err
		}
		err = s.launch(ctx, c, prefix+launchLine(cmd.Argv), cmd.Stdin, cmd.Stdout, stderr)
		if denial, ok := errors.AsType[*notStartedError](err); ok {
			return denial.explain(c.target.User)
		}
		return err
	})
}

// onLiveConnection calls use with the connection.
// It dials again if the connection turns out to have died before anything was sent on it.
func (s *SSH) onLiveConnection(ctx context.Context, use func(*connection) error) error {
	for again := true; ; again = false {
		c, err := s.link.get(ctx)
		if err != nil {
			return err
		}
		if err = use(c); !errors.Is(err, errStale) {
			return err
		}
		s.link.drop(c)
		if !again {
			return err
		}
	}
}

// Dial implements Conn. It needs neither a shell nor sudo.
func (s *SSH) Dial(ctx context.Context, address string) (conn net.Conn, err error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, err
	}
	err = s.chosen(ctx).onLiveConnection(ctx, func(c *connection) error {
		conn, err = c.DialContext(ctx, "tcp", address)
		if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
			return dialError(address, refusal)
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return fmt.Errorf("dial %s: %w (%w)", address, ErrNoRoute, ctx.Err())
		case ctx.Err() != nil:
			return err
		}
		return fmt.Errorf("dial %s: %w", address, errStale)
	})
	return conn, err
}

func dialError(address string, refusal *ssh.OpenChannelError) error {
	message := strings.ToLower(refusal.Message)
	switch {
	case refusal.Reason == ssh.Prohibited:
		return fail.Refused.Errorf("dial %s: %w", address, ErrNoForwarding).
			Then("in that host's sshd_config set AllowTcpForwarding local, and lift DisableForwarding and PermitOpen, then reload sshd; take no-port-forwarding and restrict off the key")
	case refusal.Reason != ssh.ConnectionFailed:
		return fmt.Errorf("dial %s: %s", address, message)
	case message == "open failed": // OpenSSH gives no cause when connect fails at once
		message = "no route"
	case strings.Contains(message, "refused"):
		return fmt.Errorf("dial %s: %w (%s)", address, ErrClosedPort, message)
	}
	return fmt.Errorf("dial %s: %w (%s)", address, ErrNoRoute, message)
}

// Close ends the connections, if there are any.
func (s *SSH) Close() {
	s.link.close()
	s.closeExtra()
}

// LogIn connects and authenticates, without becoming root.
func (s *SSH) LogIn(ctx context.Context) error {
	_, err := s.chosen(ctx).link.get(ctx)
	return err
}

// Connect logs in and makes sure of becoming root, unless it already has.
func (s *SSH) Connect(ctx context.Context) error {
	return s.onLiveConnection(ctx, func(c *connection) error {
		_, err := s.rootPrefix(ctx, c)
		return err
	})
}
