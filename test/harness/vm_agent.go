//go:build e2e

package harness

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"time"
)

// agent is a client of QEMU's guest agent. It talks over a serial port, so it works whatever the guest's network does.
type agent struct {
	// socket is the port's end on this computer, an abstract Unix socket.
	socket string
	// The port takes one client at a time.
	mu sync.Mutex
}

// exec runs a program as root. If the agent does not answer, the code is -1.
func (a *agent) exec(ctx context.Context, argv []string) Result {
	failed := func(err error) Result { return Result{Argv: argv, Code: -1, Stderr: "the guest agent: " + err.Error()} }
	type process struct {
		PID int `json:"pid"`
	}
	started, err := call[process](a, "guest-exec", struct {
		Path    string   `json:"path"`
		Args    []string `json:"arg"`
		Capture bool     `json:"capture-output"`
	}{"/usr/bin/env", argv, true})
	if err != nil {
		return failed(err)
	}
	for range ticks(ctx) {
		status, err := call[struct {
			Exited bool   `json:"exited"`
			Code   int    `json:"exitcode"`
			Signal int    `json:"signal"`
			Stdout []byte `json:"out-data"`
			Stderr []byte `json:"err-data"`
		}](a, "guest-exec-status", started)
		if err != nil {
			return failed(err)
		}
		if status.Signal != 0 {
			status.Code = 128 + status.Signal
		}
		if status.Exited {
			return Result{Argv: argv, Code: status.Code, Stdout: string(status.Stdout), Stderr: string(status.Stderr)}
		}
	}
	return failed(ctx.Err())
}

// answers returns nil once the guest has booted as far as its agent.
func (a *agent) answers() error {
	return a.talk(3*time.Second, func(*agentConn) error { return nil })
}

// call runs one of the agent's commands.
func call[Returned, Arguments any](a *agent, command string, arguments Arguments) (Returned, error) {
	var reply struct {
		Return Returned `json:"return"`
		Error  *struct {
			Description string `json:"desc"`
		} `json:"error"`
	}
	err := a.talk(waitLimit, func(c *agentConn) error {
		err := json.NewEncoder(c).Encode(struct {
			Command   string    `json:"execute"`
			Arguments Arguments `json:"arguments"`
		}{command, arguments})
		if err != nil {
			return err
		}
		return json.NewDecoder(c.replies).Decode(&reply)
	})
	if err == nil && reply.Error != nil {
		err = fmt.Errorf("%s: %s", command, reply.Error.Description)
	}
	return reply.Return, err
}

type agentConn struct {
	net.Conn
	replies *bufio.Reader
}

// talk connects, and skips the replies that earlier clients left unread.
func (a *agent) talk(limit time.Duration, do func(*agentConn) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	conn, err := net.Dial("unix", "@"+a.socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(limit)); err != nil {
		return err
	}
	c, token := &agentConn{conn, bufio.NewReader(conn)}, fmt.Sprint(rand.Int32())
	if _, err := fmt.Fprintf(c, `{"execute": "guest-sync", "arguments": {"id": %s}}`+"\n", token); err != nil {
		return err
	}
	for {
		line, err := c.replies.ReadString('\n')
		if err != nil {
			return err
		}
		if strings.Contains(line, token) {
			return do(c)
		}
	}
}
