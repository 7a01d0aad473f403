package host

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"log/slog"
	"net"
	"os/exec"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
)

// server is an sshd on loopback whose login shell is /bin/sh. It forwards no port, but echoes on "echo:7".
type server struct {
	target                         Target
	logins, sessions, peakSessions atomic.Int32
	latest                         atomic.Pointer[ssh.ServerConn]
}

func newKey(t *testing.T) ssh.Signer {
	_, private, err := ed25519.GenerateKey(nil)
	assert.NilError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	assert.NilError(t, err)
	return signer
}

func startServer(t *testing.T) *server {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	hostKey, login := newKey(t), newKey(t)
	s := &server{target: Target{Address: listener.Addr().String(), User: "root", Login: login, HostKey: string(ssh.MarshalAuthorizedKey(hostKey.PublicKey()))}}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), login.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go s.serve(socket, config)
		}
	}()
	return s
}

func (s *server) client(t *testing.T) *SSH {
	client := NewSSH(func(context.Context) (Target, error) { return s.target, nil }, slog.New(slog.DiscardHandler))
	t.Cleanup(client.Close)
	return client
}

func (s *server) serve(socket net.Conn, config *ssh.ServerConfig) {
	conn, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	s.logins.Add(1)
	s.latest.Store(conn)
	go ssh.DiscardRequests(requests)
	for opening := range channels {
		forward := opening.ChannelType() == "direct-tcpip"
		if forward && !bytes.Contains(opening.ExtraData(), []byte("echo")) {
			_ = opening.Reject(ssh.ConnectionFailed, "Connection refused")
			continue
		}
		channel, requests, err := opening.Accept()
		switch {
		case err != nil:
		case forward:
			go func() { _, _ = io.Copy(channel, channel) }()
		default:
			go s.session(channel, requests)
		}
	}
}

func (s *server) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer func() { _ = channel.Close() }()
	var command struct{ Line string }
	request := <-requests
	if request == nil || ssh.Unmarshal(request.Payload, &command) != nil || request.Reply(true, nil) != nil {
		return
	}
	ctx, kill := context.WithCancel(context.Background())
	go func() {
		ssh.DiscardRequests(requests)
		kill()
	}()
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", command.Line)
	shell.Stdin, shell.Stdout, shell.Stderr = channel, channel, channel.Stderr()
	now := s.sessions.Add(1)
	for peak := s.peakSessions.Load(); now > peak && !s.peakSessions.CompareAndSwap(peak, now); {
		peak = s.peakSessions.Load()
	}
	_ = shell.Run()
	s.sessions.Add(-1)
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(shell.ProcessState.ExitCode())}))
}
