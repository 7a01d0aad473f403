package openssh

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"time"

	"slipway/internal/fail"
)

// proxyConn is a ProxyCommand's standard input and output.
type proxyConn struct {
	net.Conn
	kill context.CancelFunc
	// failure is set before ended closes.
	ended   chan struct{}
	failure error
	heard   bool
}

// DialProxy starts the ProxyCommand, which runs until the connection is closed.
func (s *Settings) DialProxy(context.Context, string) (net.Conn, error) {
	argv := []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", "exec " + s.ProxyCommand}
	if runtime.GOOS == "windows" {
		argv = []string{"cmd", "/c", s.ProxyCommand}
	}
	ctx, kill := context.WithCancel(context.Background())
	near, far := net.Pipe()
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdout, command.Stderr, command.WaitDelay = far, &complaint, time.Second
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		kill()
		return nil, fail.Refused.Errorf("starting the ProxyCommand: %w", err).Then("check $SHELL, which runs it")
	}
	conn := &proxyConn{Conn: near, kill: kill, ended: make(chan struct{})}
	go func() {
		_, _ = io.Copy(input, far)
		_ = input.Close()
		_, _ = io.Copy(io.Discard, far)
	}()
	go func() {
		conn.failure = proxyFailure(command.Wait(), complaint.String())
		close(conn.ended)
		_ = far.Close()
	}()
	return conn, nil
}

// proxyFailure is io.EOF, which earns another try at once, only where the far end hung up.
// A rejected login gets a next action, which stops every retry: repeating it gets an address banned.
func proxyFailure(exit error, complaint string) error {
	if exit == nil || strings.Contains(complaint, "exchange_identification") {
		return io.EOF
	}
	err := fmt.Errorf("the ProxyCommand failed: %s", cmp.Or(oneLine(complaint), exit.Error()))
	if lasting.MatchString(complaint) {
		return fail.Refused.Errorf("%w", err).Then("make the command work by itself, then try again")
	}
	return err
}

var lasting = regexp.MustCompile(`Permission denied|Too many authentication failures|Host key verification failed|not found|No such file`)

func (c *proxyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.heard = c.heard || n > 0; !c.heard {
		err = c.explain(err)
	}
	return n, err
}

func (c *proxyConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.explain(err)
}

func (c *proxyConn) explain(err error) error {
	select {
	case <-c.ended:
		if err != nil {
			return c.failure
		}
	default:
	}
	return err
}

func (c *proxyConn) Close() error {
	c.kill()
	return c.Conn.Close()
}
