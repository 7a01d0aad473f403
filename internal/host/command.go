// Package host runs commands on a machine over SSH and reports what kind of machine it is.
package host

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
)

// Conn is a root connection to one machine.
type Conn interface {
	Run(ctx context.Context, cmd Cmd) error
	// Dial connects to an address as the machine sees it.
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Cmd is one command. Secrets belong on Stdin, because Argv shows in logs and in ps.
type Cmd struct {
	Argv []string
	// Name is what logs and errors call the command; by default, its Argv.
	Name   string
	Stdin  io.Reader
	Stdout io.Writer
}

// Command makes a Cmd from an argv.
func Command(argv ...string) Cmd { return Cmd{Argv: argv} }

// Script makes a Cmd that runs fixed shell text. Values reach it only as arguments.
func Script(name, text string, args ...string) Cmd {
	return Cmd{
		Name: strings.Join(append([]string{name}, args...), " "),
		Argv: append([]string{"/bin/sh", "-euc", text, name}, args...),
	}
}

// Reading returns the command with its standard input set.
func (c Cmd) Reading(stdin io.Reader) Cmd {
	c.Stdin = stdin
	return c
}

func (c Cmd) String() string {
	if c.Name != "" {
		return c.Name
	}
	return strings.Join(c.Argv, " ")
}

// Output runs the command and returns what it printed.
func Output(ctx context.Context, conn Conn, cmd Cmd) (string, error) {
	var out bytes.Buffer
	cmd.Stdout = &out
	err := conn.Run(ctx, cmd)
	return out.String(), err
}

// ExitError is a command that ran and failed, as opposed to a connection that broke.
type ExitError struct {
	Command string
	Status  int
	Stderr  string
}

func (e *ExitError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: exit status %d: %s", e.Command, e.Status, e.Stderr), ": ")
}

// tail keeps the end of a command's error output.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	const limit = 4096
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-limit):]
	return len(p), nil
}

func (t *tail) String() string { return strings.TrimSpace(string(t.kept)) }
