//go:build e2e

package harness

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
)

// GitServer serves one repository over SSH with stock git, to the keys that it has been given.
type GitServer struct {
	URL, HostKey string

	author     *User
	authorised sync.Map
}

// NewGitServer listens at one of this namespace's own addresses.
func NewGitServer(t testing.TB, address string) *GitServer {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	assert.NilError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	assert.NilError(t, err)
	listener, err := net.Listen("tcp4", net.JoinHostPort(address, "0"))
	assert.NilError(t, err)
	t.Cleanup(func() { _ = listener.Close() })

	g := &GitServer{URL: fmt.Sprintf("ssh://git@%s/platform.git", listener.Addr()), HostKey: keyLine(signer.PublicKey()), author: NewUser(t)}
	settings := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if _, known := g.authorised.Load(keyLine(key)); !known {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	settings.AddHostKey(signer)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go g.serve(conn, settings)
		}
	}()

	g.author.Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key").OK(t)
	g.Authorise(t, g.author.Read(t, "key.pub"))
	g.author.Write(t, "known_hosts", "* "+g.HostKey+"\n")
	g.author.Env = append(g.author.Env, "GIT_SSH_COMMAND=ssh -F none -i "+g.author.Path("key")+" -o UserKnownHostsFile="+g.author.Path("known_hosts"))
	g.author.Run(t, "git", "init", "--bare", "--initial-branch", "main", "platform.git").OK(t)
	g.author.Run(t, "git", "init", "--initial-branch", "main", "work").OK(t)
	return g
}

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// Authorise takes a line of authorized_keys.
func (g *GitServer) Authorise(t testing.TB, line string) {
	t.Helper()
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	assert.NilError(t, err)
	g.authorised.Store(keyLine(key), true)
}

// Push commits one file to main, and returns the commit.
func (g *GitServer) Push(t testing.TB, path, content string) string {
	t.Helper()
	git := func(args ...string) string {
		return g.author.Run(t, append([]string{"git", "-C", "work", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).OK(t)
	}
	g.author.Write(t, "work/"+path, content)
	git("add", path)
	git("commit", "--message", "Change "+path)
	git("push", g.URL, "main")
	return git("rev-parse", "HEAD")
}

func (g *GitServer) serve(conn net.Conn, settings *ssh.ServerConfig) {
	defer func() { _ = conn.Close() }()
	_, channels, requests, err := ssh.NewServerConn(conn, settings)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if channel, requests, err := offered.Accept(); err == nil {
			go g.session(channel, requests)
		}
	}
}

func (g *GitServer) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer func() { _ = channel.Close() }()
	for request := range requests {
		var payload struct{ Command string }
		_ = ssh.Unmarshal(request.Payload, &payload) // any other request matches no service
		service := map[string]string{"git-upload-pack '/platform.git'": "upload-pack", "git-receive-pack '/platform.git'": "receive-pack"}[payload.Command]
		if _ = request.Reply(service != "", nil); service == "" {
			continue
		}
		cmd := exec.Command("git", service, g.author.Path("platform.git"))
		cmd.Env, cmd.Stdout, cmd.Stderr = g.author.Env, channel, channel.Stderr()
		// With the channel as its input, the command would not end before the client closed that.
		input, err := cmd.StdinPipe()
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(input, channel)
			_ = input.Close()
		}()
		_ = cmd.Run() // the client is sent the exit code
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(cmd.ProcessState.ExitCode())}))
		return
	}
}
