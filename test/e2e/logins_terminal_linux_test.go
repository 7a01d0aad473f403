//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"

	"slipway/test/harness"
)

func TestLoginsAskAtATerminal(t *testing.T) {
	runsIn(t, quick)
	l := newLab(t)
	a := l.box("a", "echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops; echo ops:CANARY-2 | chpasswd; sshd 'DisableForwarding yes'")
	l.run("ssh-keygen", "-q", "-p", "-N", "CANARY-1", "-f", "key")
	l.Write(t, "slipway.yaml", labFile(usual, []string{a.entry()}))

	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	assert.NilError(t, err)
	defer func() { _ = keyboard.Close() }()
	fd := int(keyboard.Fd())
	assert.NilError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	assert.NilError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	assert.NilError(t, err)
	command := exec.CommandContext(harness.Context(t), os.Getenv("SLIPWAY_BINARY"), "plan")
	command.Dir, command.Env, command.Stdin, command.Stdout, command.Stderr = l.Home, l.Env, terminal, terminal, terminal
	assert.NilError(t, command.Start())
	assert.NilError(t, terminal.Close())

	screen, shown := bufio.NewReader(keyboard), ""
	for _, turn := range []struct {
		prompt, answer string
		echoes         bool
	}{
		{"Passphrase for " + l.Path("key"), "CANARY-1", false},
		{"Trust it? [y/N]", "Yes", true},
		{"Password for sudo as ops", "CANARY-2", false},
		// Only a login that has become root gets as far as this finding.
		{"does not allow TCP forwarding", "", false},
	} {
		for !strings.Contains(shown, turn.prompt) {
			next, err := screen.ReadByte()
			assert.NilError(t, err, shown)
			shown += string(next)
		}
		if turn.answer == "" {
			break
		}
		harness.Eventually(t, "the terminal's echo", func() error {
			if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil || (modes.Lflag&unix.ECHO != 0) != turn.echoes {
				return fmt.Errorf("it is wrong for %q", turn.prompt)
			}
			return nil
		})
		_, err := keyboard.WriteString(turn.answer + "\n")
		assert.NilError(t, err)
	}
	assert.ErrorContains(t, command.Wait(), fmt.Sprint("exit status ", exitRefused))
	assert.Assert(t, !strings.Contains(shown, "CANARY"), shown)
}
