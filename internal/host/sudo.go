package host

import (
	"context"
	"errors"
	"strings"

	"slipway/internal/fail"
)

// rootShell is what sudo runs. It skips input up to the marker, so a password that sudo did not
// read after all never reaches the command.
const rootShell = `export SSH_CONNECTION="$1"; while IFS= read -r line && [ "$line" != ` + marker + ` ]; do :; done; ` + evalLine

const passwordFlags = `-S -p ""`

// sudoLine has the launcher run a script as root. -k makes sudo ask the same way every time.
func sudoLine(flags, script string) string {
	return `export LC_ALL=C PATH="` + searchPath + `:$PATH"; [ "$(id -u)" = 0 ] || set -- sudo -k ` + flags + ` --; ` +
		`exec "$@" /bin/sh -c '` + script + `' slipway "${SSH_CONNECTION-}"` + "\n"
}

var passwordless = sudoLine("-n", rootShell) + marker + "\n"

// rootPrefix returns the input that makes the launch line after it run as root. It may hold a password.
func (s *SSH) rootPrefix(ctx context.Context, c *connection) (string, error) {
	if c.target.User == "root" {
		return "", nil
	}
	if err := c.probing.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.probing.Release(1)
	if known := c.prefix.Load(); known != nil {
		return *known, nil
	}
	if c.refusal != nil {
		return "", c.refusal
	}
	prefix := passwordless
	err := s.launch(ctx, c, prefix+launchLine([]string{"true"}), nil, nil, nil)
	if denial, ok := errors.AsType[*notStartedError](err); ok && denial.says("password is required", "authentication is required") {
		if c.target.SudoPassword == nil {
			return "", fail.Refused.Errorf("sudo wants a password from %s", c.target.User).Then("give that user NOPASSWD in sudoers")
		}
		var password string
		if password, err = c.target.SudoPassword(ctx); err != nil {
			return "", err
		}
		// Nothing follows the password here, so a wrong one counts once against the account.
		err = s.launch(ctx, c, sudoLine(passwordFlags, "echo "+marker)+password+"\n", nil, nil, nil)
		prefix = sudoLine(passwordFlags, rootShell) + password + "\n" + marker + "\n"
	}
	if denial, ok := errors.AsType[*notStartedError](err); ok {
		c.refusal = denial.explain(c.target.User)
		return "", c.refusal
	}
	if err == nil {
		c.prefix.Store(&prefix)
	}
	return prefix, err
}

// Unprobed is a Conn that takes sudo to want no password, and so spares the command that finds out.
// After any failure, use the SSH itself, which says why.
type Unprobed struct{ *SSH }

// Run implements Conn.
func (u Unprobed) Run(ctx context.Context, cmd Cmd) error {
	c, err := u.link.get(ctx)
	if err != nil {
		return err
	}
	if c.target.User == "root" || c.prefix.Load() != nil {
		return u.SSH.Run(ctx, cmd)
	}
	if err = u.launch(ctx, c, passwordless+launchLine(cmd.Argv), cmd.Stdin, cmd.Stdout, nil); err == nil {
		c.prefix.Store(new(passwordless))
	}
	u.log.Debug("ssh", "command", cmd.String(), "ok", err == nil)
	return err
}

// notStartedError is a session that ended before its command began.
type notStartedError struct{ said string }

func (e *notStartedError) Error() string { return strings.Join(strings.Fields(e.said), " ") }

func (e *notStartedError) says(phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(strings.ToLower(e.said), phrase) {
			return true
		}
	}
	return false
}

// explain turns a message of sudo or sudo-rs into an error with a next action.
func (e *notStartedError) explain(user string) error {
	switch {
	case e.says("must have a tty"):
		return fail.Refused.Errorf("sudo demands a terminal (requiretty)").
			Then("add `Defaults:%s !requiretty` at the end of /etc/sudoers, or log in as root", user)
	case e.says("sudo: not found", "sudo: command not found", "sudo: permission denied"):
		return fail.Refused.Errorf("%s is not root, and the host has no sudo", user).
			Then("install sudo and add `%s ALL=(root) NOPASSWD: ALL` at the end of /etc/sudoers, or log in as root", user)
	case e.says("not in the sudoers", "not allowed to", "may not run sudo", "can't do that"):
		return fail.Refused.Errorf("sudo does not let %s run a shell as root", user).
			Then("add `%s ALL=(root) NOPASSWD: ALL` at the end of /etc/sudoers, or log in as root", user)
	case e.says("incorrect password", "try again", "authentication failed"):
		return fail.Refused.Errorf("sudo rejected the password of %s", user).
			Then("give the right one, at the prompt or in the variable or file that provider.ssh.sudoPassword names; "+
				"if there is none, add `%s ALL=(root) NOPASSWD: ALL` at the end of /etc/sudoers", user)
	}
	return fail.Refused.Errorf("%s can log in but cannot run a command as root; the host said %q", user, e.Error()).
		Then("log in as a user with a working shell and sudo, no forced command and no expired password")
}
