//go:build e2e

package harness

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
)

// Crowd is a bastion on loopback, behind which every address is a blank Debian host. The hosts speak real SSH and run
// nothing: they answer the commands of a plan from a script.
type Crowd struct {
	*User
	Port    int
	HostKey string

	settings *ssh.ServerConfig
}

// NewCrowd delays all that passes between its user and the bastion, by half the round trip each way.
func NewCrowd(t testing.TB, roundTrip time.Duration) *Crowd {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	assert.NilError(t, err)
	key, err := ssh.NewSignerFromKey(private)
	assert.NilError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	c := &Crowd{
		User: NewUser(t), Port: listener.Addr().(*net.TCPAddr).Port, HostKey: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey()))),
		settings: &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return &ssh.Permissions{}, nil }},
	}
	c.settings.AddHostKey(key)
	c.Write(t, SSHConfigFile, "")
	c.Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KeyFile).OK(t)
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			near, far := net.Pipe()
			go delay(near, socket, roundTrip/2)
			go delay(socket, near, roundTrip/2)
			go c.serve(far, "")
		}
	}()
	return c
}

func delay(to io.WriteCloser, from io.Reader, by time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	line := make(chan packet, 1<<16)
	go func() {
		defer close(line)
		buffer := make([]byte, 1<<16)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			line <- packet{time.Now().Add(by), append([]byte(nil), buffer[:n]...)}
		}
	}()
	for p := range line {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	_ = to.Close()
}

// tunnel is a channel of the bastion's, as the socket of a host's sshd.
type tunnel struct {
	net.Conn
	channel ssh.Channel
}

func (t tunnel) Read(p []byte) (int, error)  { return t.channel.Read(p) }
func (t tunnel) Write(p []byte) (int, error) { return t.channel.Write(p) }
func (t tunnel) Close() error                { return t.channel.Close() }

// serve is the host at that address, or without one the bastion.
func (c *Crowd) serve(socket net.Conn, address string) {
	_, openings, requests, err := ssh.NewServerConn(socket, c.settings)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for opening := range openings {
		var to struct {
			Address string
			Rest    []byte `ssh:"rest"`
		}
		if forwards := ssh.Unmarshal(opening.ExtraData(), &to) == nil; forwards && address != "" {
			_ = opening.Reject(ssh.ConnectionFailed, "Connection refused")
			continue
		}
		channel, requests, err := opening.Accept()
		switch {
		case err != nil:
		case address == "":
			go ssh.DiscardRequests(requests)
			go c.serve(tunnel{socket, channel}, to.Address)
		default:
			go answer(channel, requests, address)
		}
	}
}

func answer(channel ssh.Channel, requests <-chan *ssh.Request, address string) {
	defer func() { _ = channel.Close() }()
	if request := <-requests; request == nil || request.Reply(true, nil) != nil {
		return
	}
	input, _ := io.ReadAll(channel)
	const marker = "slipway-command-starts-here\n"
	_, _ = io.WriteString(channel.Stderr(), marker)
	_, _ = io.WriteString(channel, marker)
	switch command := string(input); {
	case strings.Contains(command, "'facts'"):
		_, _ = fmt.Fprintf(channel, `arch x86_64
kernel 6.12.0
clock %d
os debian:
machine-id %[2]s
links [{"ifname": "eth0", "mtu": 1500, "addr_info": [{"local": "%[2]s"}]}]
routes [{"dst": "default", "dev": "eth0", "gateway": "10.0.0.1"}]
id %[2]s
stack %[2]s
address eth0 inet %[2]s/16
`, time.Now().Unix(), address)
	case strings.Contains(command, "'vitals'"):
		_, _ = io.WriteString(channel, "systemd 257\nmemory 8000000\ncontroller cpu\ncontroller cpuset\ncontroller memory\ncontroller pids\nresolver 10.0.0.1\n")
	}
	_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
}
