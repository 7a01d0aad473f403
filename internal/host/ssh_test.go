package host

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"
	"pgregory.net/rapid"

	"slipway/internal/fail"
)

func TestArgvAndStdinArriveUnchanged(t *testing.T) {
	conn := startServer(t).client(t)
	word := rapid.StringOf(rapid.RuneFrom([]rune("'\"\\\n\r\t $`!*?~#%&;|<>(){}=-0cné日")))
	rapid.Check(t, func(t *rapid.T) {
		words, stdin := rapid.SliceOf(word).Draw(t, "words"), rapid.SliceOf(rapid.Byte()).Draw(t, "stdin")
		out, err := Output(t.Context(), conn, Script("echo", `for word; do printf '%s\0' "$word"; done; cat`, words...).Reading(bytes.NewReader(stdin)))
		assert.NilError(t, err)
		assert.Equal(t, out, strings.Join(append(words, string(stdin)), "\x00"))
	})
}

func TestEnvironmentIsFixed(t *testing.T) {
	out, err := Output(t.Context(), startServer(t).client(t), Script("env", `echo "$(umask) $LC_ALL $PATH"`))
	assert.NilError(t, err)
	assert.Equal(t, out, "0022 C "+searchPath+"\n")
}

func TestFailureKeepsStatusAndTheEndOfStderr(t *testing.T) {
	err := startServer(t).client(t).Run(t.Context(), Script("noisy", `seq 5000 >&2; echo "no $1" >&2; exit 7`, "space"))
	exit, ok := errors.AsType[*ExitError](err)
	assert.Assert(t, ok, err)
	assert.Equal(t, exit.Status, 7)
	assert.ErrorContains(t, err, "noisy space: exit status 7: ")
	assert.Assert(t, strings.HasSuffix(exit.Stderr, "5000\nno space") && len(exit.Stderr) <= 4096)
}

func TestStdinIsNeverLogged(t *testing.T) {
	var log bytes.Buffer
	conn := startServer(t).client(t)
	conn.log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	assert.NilError(t, conn.Run(t.Context(), Command("cat").Reading(strings.NewReader("CANARY"))))
	assert.Assert(t, strings.Contains(log.String(), "command=cat") && !strings.Contains(log.String(), "CANARY"), log.String())
}

func TestWrongHostKeyIsRefusedBeforeLogin(t *testing.T) {
	s := startServer(t)
	s.target.HostKey = string(ssh.MarshalAuthorizedKey(newKey(t).PublicKey()))
	err := s.client(t).Run(t.Context(), Command("true"))
	assert.ErrorContains(t, err, "not the pinned SHA256:")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
	assert.Equal(t, s.logins.Load(), int32(0))
}

func TestWrongLoginKeyNamesUserAndAddress(t *testing.T) {
	s := startServer(t)
	s.target.Login = newKey(t)
	assert.ErrorContains(t, s.client(t).Connect(t.Context()), "ssh root@"+s.target.Address)
}

func TestCommandsShareOneConnection(t *testing.T) {
	s := startServer(t)
	conn := s.client(t)
	var group errgroup.Group
	for range 5 * maxSessions {
		group.Go(func() error { return conn.Run(t.Context(), Command("true")) })
	}
	assert.NilError(t, group.Wait())
	assert.Equal(t, s.logins.Load(), int32(1))
	assert.Assert(t, s.peakSessions.Load() <= maxSessions)
}

func TestRedialsWhereTheMachineNowIs(t *testing.T) {
	s, moved := startServer(t), startServer(t)
	conn := s.client(t)
	assert.NilError(t, conn.Run(t.Context(), Command("true")))
	s.target = moved.target
	assert.NilError(t, s.latest.Load().Close())
	poll.WaitOn(t, func(poll.LogT) poll.Result {
		if err := conn.Run(t.Context(), Command("true")); err != nil {
			return poll.Continue("%v", err)
		}
		return poll.Success()
	})
	assert.Equal(t, moved.logins.Load(), int32(1))
}

// onOutput calls itself when a command prints, which proves that the command runs.
type onOutput func()

func (f onOutput) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func endless(started func()) Cmd {
	cmd := Script("endless", "echo started; exec sleep 3600")
	cmd.Stdout = onOutput(started)
	return cmd
}

func TestCancelEndsOnlyThatCommand(t *testing.T) {
	conn := startServer(t).client(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	assert.ErrorIs(t, conn.Run(ctx, endless(cancel)), context.Canceled)
	assert.NilError(t, conn.Run(t.Context(), Command("true")))
}

func TestBrokenConnectionIsNotAnExitStatus(t *testing.T) {
	s := startServer(t)
	err := s.client(t).Run(t.Context(), endless(func() { _ = s.latest.Load().Close() }))
	assert.ErrorIs(t, err, ErrBroken)
}

// deafConn is a link on which, once deaf is set, nothing more arrives.
type deafConn struct {
	net.Conn
	deaf *atomic.Bool
}

func (c deafConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}

func TestSilentConnectionIsGivenUp(t *testing.T) {
	s := startServer(t)
	var deaf atomic.Bool
	s.target.Via = func(ctx context.Context, address string) (net.Conn, error) {
		deaf.Store(false)
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return deafConn{socket, &deaf}, err
	}
	conn := s.client(t)
	conn.link.keepalive = 200 * time.Millisecond
	assert.ErrorIs(t, conn.Run(t.Context(), endless(func() { deaf.Store(true) })), ErrBroken)
	conn.link.keepalive = keepaliveInterval
	assert.NilError(t, conn.Run(t.Context(), Command("true")))
	assert.Equal(t, s.logins.Load(), int32(2))
}

func TestMarkerIsFoundAcrossWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise, output := rapid.String().Draw(t, "noise"), rapid.String().Draw(t, "output")+marker+"\n"
		var got bytes.Buffer
		writer := &afterMarker{out: &got}
		for piece := range slices.Chunk([]byte(noise+marker+"\n"+output), rapid.IntRange(1, 64).Draw(t, "size")) {
			_, err := writer.Write(piece)
			assert.NilError(t, err)
		}
		assert.Equal(t, got.String(), output)
	})
}

func TestDial(t *testing.T) {
	conn := startServer(t).client(t)
	_, err := conn.Dial(t.Context(), "closed:9")
	assert.Error(t, err, "dial closed:9: nothing answers (connection refused)")
	tunnel, err := conn.Dial(t.Context(), "echo:7")
	assert.NilError(t, err)
	_, err = io.WriteString(tunnel, "ping")
	assert.NilError(t, err)
	reply, err := io.ReadAll(io.LimitReader(tunnel, 4))
	assert.NilError(t, err)
	assert.Equal(t, string(reply), "ping")
}

func TestShellPassesStreamsAndStatus(t *testing.T) {
	var stdout, stderr bytes.Buffer
	status, err := startServer(t).client(t).Shell(t.Context(), "cat; echo err >&2; exit 3", strings.NewReader("in"), &stdout, &stderr)
	assert.NilError(t, err)
	assert.Equal(t, status, 3)
	assert.Equal(t, stdout.String()+" "+stderr.String(), "in err\n")
}
