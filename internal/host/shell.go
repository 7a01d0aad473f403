package host

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"
)

// runLine prefers bash, which is what people type for.
const runLine = `if command -v bash >/dev/null; then exec bash -c "$1"; fi; exec sh -c "$1"`

// Shell joins the user's streams to a command line that runs as root, or to the user's login shell
// if line is empty, and returns its exit status.
func (s *SSH) Shell(ctx context.Context, line string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	var err error
	if line == "" {
		err = s.onLiveConnection(ctx, func(c *connection) error {
			return s.withSession(ctx, c, func(session *ssh.Session) error { return loginShell(ctx, session, stdin, stdout, stderr) })
		})
	} else {
		cmd := Script("line", runLine, line).Reading(stdin)
		cmd.Stdout = stdout
		err = s.runAsRoot(ctx, cmd, stderr)
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, err
}

func loginShell(ctx context.Context, session *ssh.Session, stdin io.Reader, stdout, stderr io.Writer) error {
	session.Stdin, session.Stdout, session.Stderr = stdin, stdout, stderr
	keyboard := terminal(stdin)
	screen := terminal(stdout)
	if keyboard != nil && screen != nil {
		restore, err := attachTerminal(ctx, session, int(keyboard.Fd()), int(screen.Fd()))
		if err != nil {
			return err
		}
		defer restore()
	}
	if err := session.Shell(); err != nil {
		return err
	}
	return session.Wait()
}

func terminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

func attachTerminal(ctx context.Context, session *ssh.Session, keyboard, screen int) (restore func(), err error) {
	width, height, err := term.GetSize(screen)
	if err != nil {
		return nil, err
	}
	if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil); err != nil {
		return nil, err
	}
	cooked, err := term.MakeRaw(keyboard)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	// Polling follows a resize on Windows too, which has no signal for it.
	go func() {
		for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
			if w, h, err := term.GetSize(screen); err == nil && (w != width || h != height) {
				width, height = w, h
				_ = session.WindowChange(h, w)
			}
		}
	}()
	return func() {
		stop()
		_ = term.Restore(keyboard, cooked)
	}, nil
}
