package openssh

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"gotest.tools/v3/assert"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	assert.NilError(t, err, "%s", out)
}

// commandIn returns the command that an error advises, or "".
func commandIn(err error) string {
	return regexp.MustCompile("ssh-keygen [^`]*").FindString(err.Error())
}

func TestTheAdviceForALockedKeyLeadsOut(t *testing.T) {
	for _, format := range []string{"-t ed25519 -a 1", "-t ecdsa -m PEM"} {
		dir := filepath.Join(t.TempDir(), "ann's keys")
		assert.NilError(t, os.Mkdir(dir, 0o700))
		key, settings := filepath.Join(dir, "key"), &Settings{Agent: startAgent(t)}
		shell(t, dir, "ssh-keygen -q -N secret -f key "+format+"; rm key.pub; printf '#!/bin/sh\\necho secret\\n' >ask; chmod +x ask")
		t.Setenv("SSH_ASKPASS", filepath.Join(dir, "ask"))
		t.Setenv("SSH_ASKPASS_REQUIRE", "force")
		t.Setenv("SSH_AUTH_SOCK", settings.Agent)
		logIn := func() error {
			keyring := Keyring{Passphrase: func(context.Context, string) (string, error) { return "", errors.New("there is no terminal") }}
			defer keyring.Close()
			_, err := keyring.Only(t.Context(), key, settings)
			return err
		}

		err := logIn()
		assert.ErrorContains(t, err, "load it with ssh-add")
		shell(t, dir, commandIn(err)+"\nssh-add key")
		assert.NilError(t, logIn(), format)
	}
}

func TestTheAdviceForAChangedHostKeyLeadsOut(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "ssh-keygen -q -t ed25519 -N '' -f old; ssh-keygen -q -t ed25519 -N '' -f new")
	old, err := os.ReadFile(filepath.Join(dir, "old.pub"))
	assert.NilError(t, err)
	for _, pattern := range []string{"[web.test]:2222", "[*.test]:2222"} {
		settings := &Settings{HostName: "web.test", Port: 2222, KnownHosts: []string{write(t, dir, "ann's known hosts", pattern+" "+string(old))}}
		verify := func() error {
			known, err := settings.Known()
			assert.NilError(t, err)
			_, err = known.Verify(publicKeyIn(filepath.Join(dir, "new.pub")))
			return err
		}

		err := verify()
		assert.ErrorContains(t, err, "find out why the key changed")
		shell(t, dir, commandIn(err))
		assert.NilError(t, verify(), pattern)
	}
}
