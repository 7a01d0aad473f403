package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"slipway/internal/fail"
)

func (a *app) keyboard() (fd int, ok bool) {
	file, ok := a.stdin.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// ask returns the user's answer. Without a terminal it refuses, and names the flag that answers in advance.
func (a *app) ask(ctx context.Context, question, flag string) (string, error) {
	if _, ok := a.keyboard(); !ok {
		return "", fail.Refused.Errorf("there is no terminal to ask on, so nothing was changed").Then("pass %s", flag)
	}
	// Nobody can agree to a plan that was not shown.
	if err := a.out.Err(); err != nil {
		return "", err
	}
	_, _ = fmt.Fprint(a.progress, "\n"+question+" ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return line, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	answer, err := a.ask(ctx, question+" [y/N]", "--yes")
	if err == nil && !isYes(answer) {
		return fail.Refused.Errorf("not confirmed, so nothing was changed").Then("to go ahead, run the command again and answer y")
	}
	return err
}

// confirmName asks for the cluster's name unless it was given. --yes is not enough where all data is at stake.
func (a *app) confirmName(ctx context.Context, name, given, purpose string) (err error) {
	if given == "" {
		given, err = a.ask(ctx, "Type the cluster's name to "+purpose+":", "--confirm "+name)
	}
	if err != nil || given == name {
		return err
	}
	return fail.Refused.Errorf("this cluster is %q, not %q, so nothing was changed", name, given).
		Then("check -f and --workspace, then pass --confirm %s", name)
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// user implements infra.User.
type user struct{ *app }

// TrustHostKey asks whether to trust an unknown host's key.
// It ignores --yes, which agrees to a plan and says nothing of who a host is.
func (u user) TrustHostKey(ctx context.Context, host, fingerprint string) error {
	if u.acceptNewHostKeys {
		u.say("Accepting the new host key of %s: %s", host, fingerprint)
		return nil
	}
	if _, ok := u.keyboard(); ok {
		answer, err := u.ask(ctx, fmt.Sprintf("%s is not a known host. Its key is %s.\nTrust it? [y/N]", host, fingerprint),
			"--accept-new-host-keys")
		if err != nil || isYes(answer) {
			return err
		}
	}
	return fail.Refused.Errorf("the host key of %s is not known: %s", host, fingerprint).
		Then("compare it with the host's own; then add it to known_hosts, give it as hostKey, or pass --accept-new-host-keys")
}

func (u user) Password(ctx context.Context, question string) (string, error) {
	// One SSH key may be both the identity and the key for the hosts.
	if passphrase, asked := u.passphrases.Load(question); asked {
		return passphrase.(string), nil
	}
	fd, ok := u.keyboard()
	if !ok {
		return "", errors.New("there is no terminal to ask on")
	}
	// An interrupt leaves ReadPassword behind, with echo off.
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }()
	_, _ = fmt.Fprint(u.rawErr, question+" ")
	defer u.say("")
	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return string(typed), err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
