package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
	"slipway/internal/wait"
)

// lastSessionTimeout lets a cancelled command end where sshd allows only one session.
const lastSessionTimeout = 10 * time.Second

// launch runs the launcher, giving it lines and then stdin.
func (s *SSH) launch(ctx context.Context, c *connection, lines string, stdin io.Reader, stdout, stderr io.Writer) error {
	ctx, stdout, stop := watchForHang(ctx, stdout)
	defer stop()
	return s.withSession(ctx, c, func(session *ssh.Session) error {
		out, complaints := &afterMarker{out: stdout}, &afterMarker{out: stderr}
		session.Stdout, session.Stderr = out, complaints
		input, err := session.StdinPipe()
		if err == nil {
			err = session.Start(launcher)
		}
		if err != nil {
			return fmt.Errorf("%w (%w)", ErrBroken, err)
		}
		ping := func() { _, _ = session.SendRequest("keepalive@openssh.com", true, nil) }
		failure := feed(input, ping, lines, stdin)
		if err = session.Wait(); err == nil && len(failure) > 0 {
			err = <-failure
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

// feed writes straight to the channel, where Session.Stdin would pass every packet between two goroutines.
// A failure to read is reported before the command sees its input end.
func feed(input io.WriteCloser, ping func(), lines string, stdin io.Reader) <-chan error {
	failure := make(chan error, 1)
	go func() {
		_, err := io.WriteString(input, lines)
		if err == nil && stdin != nil {
			_, err = io.Copy(newPacedWriter(input, ping), stdin)
		}
		// A bare EOF is a command that did not read all its input.
		if err != nil && err != io.EOF { //nolint:errorlint // a wrapped one comes from the input itself
			failure <- err
		}
		_ = input.Close()
	}()
	return failure
}

func (s *SSH) withSession(ctx context.Context, c *connection, use func(*ssh.Session) error) error {
	for {
		if s.sessions.Acquire(ctx, 1) != nil {
			return context.Cause(ctx)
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
			return fail.Refused.Errorf("sshd allows no session").Then("set MaxSessions to 1 or more in its sshd_config, and reload sshd")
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
		case <-time.After(c.closingTime()):
			s.link.drop(c)
		}
	})()
	var session *ssh.Session
	tries := 0
	_ = wait.Until(ctx, "a session", lastSessionTimeout, func(context.Context) error {
		asked := time.Now()
		session, err = c.NewSession()
		c.roundTrip.Store(int64(time.Since(asked)))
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
