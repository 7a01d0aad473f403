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

// Shell joins the user's streams to a command line on the machine, or to a login shell if line is empty,
// and returns its exit status.
func (s *SSH) Shell(ctx context.Context, line string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	err := s.withSession(ctx, func(session *ssh.Session) error {
		session.Stdin, session.Stdout, session.Stderr = stdin, stdout, stderr
		if line != "" {
			return session.Run(line)
		}
		keyboard, screen := terminal(stdin), terminal(stdout)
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
	})
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, err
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
