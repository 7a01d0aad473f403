package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
	"slipway/internal/wait"
)

// lastSessionPatience lets a cancelled command end where sshd allows only one session.
const lastSessionPatience = 10 * time.Second

// launch runs the launcher, giving it lines and then stdin.
func (s *SSH) launch(ctx context.Context, c *connection, lines string, stdin io.Reader, stdout, stderr io.Writer) error {
	return s.withSession(ctx, c, func(session *ssh.Session) error {
		out, complaints := &afterMarker{out: stdout}, &afterMarker{out: stderr}
		session.Stdin, session.Stdout, session.Stderr = strings.NewReader(lines), out, complaints
		if stdin != nil {
			session.Stdin = io.MultiReader(session.Stdin, stdin)
		}
		if err := session.Start(launcher); err != nil {
			return fmt.Errorf("%w (%w)", ErrBroken, err)
		}
		err := session.Wait()
		// The command succeeded without reading all its input.
		if err == io.EOF { //nolint:errorlint // a wrapped EOF comes from the input itself, and is a failure
			err = nil
		}
		exit, exited := errors.AsType[*ssh.ExitError](err)
		switch _, missing := errors.AsType[*ssh.ExitMissingError](err); {
		case missing:
			return ErrBroken
		case out.started:
		case exited && exit.Signal() != "":
			return fmt.Errorf("%w (the login got SIG%s)", ErrBroken, exit.Signal())
		case err == nil || exited:
			return &notStartedError{out.before.String() + "\n" + complaints.before.String()}
		}
		return err
	})
}

func (s *SSH) withSession(ctx context.Context, c *connection, use func(*ssh.Session) error) error {
	for {
		if err := s.sessions.Acquire(ctx, 1); err != nil {
			return err
		}
		last := s.retired.Load() >= maxSessions-1
		opened, err := s.trySession(ctx, c, last, use)
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		if refused && !opened && s.retired.Add(1) < maxSessions {
			continue // the place is never given back, so the limit settles at sshd's
		}
		s.sessions.Release(1)
		switch {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case opened:
			return err
		case refused && !last:
			continue
		case refused:
			return fail.Refused.Errorf("sshd allows no session").Then("set MaxSessions to 1 or more in its sshd_config")
		}
		return errStale
	}
}

func (s *SSH) trySession(ctx context.Context, c *connection, last bool, use func(*ssh.Session) error) (opened bool, err error) {
	finished := make(chan struct{})
	defer close(finished)
	// A dead peer never confirms that a session has closed; only dropping the link frees the caller.
	defer context.AfterFunc(ctx, func() {
		select {
		case <-finished:
		case <-time.After(time.Second):
			s.link.drop(c)
		}
	})()
	var session *ssh.Session
	tries := 0
	_ = wait.Until(ctx, "a session", lastSessionPatience, func(context.Context) error {
		session, err = c.NewSession()
		tries++
		// sshd frees a closed session a moment late, so one refusal does not show its limit.
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused && (tries == 1 || last) {
			return err
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	defer func() { _ = session.Close() }()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	return true, use(session)
}
