package openssh

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"gotest.tools/v3/assert"
	"pgregory.net/rapid"
)

func write(t assert.TestingT, dir, name, text string) string {
	assert.NilError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	return filepath.Join(dir, name)
}

func TestResolveAsksSSH(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("KEYS", "/keys")
	included := write(t, home, "included", "Host Web\r\n HostName 10.0.0.1\r\n User web\r\n Port 2200\r\n")
	file := write(t, home, "config", "Include "+included+`
Match host 10.0.0.*
  IdentityFile ~/id_%r
  IdentityFile ${KEYS}/%h
  IdentityAgent none
  UserKnownHostsFile "/with space/a" /b
  GlobalKnownHostsFile none
  ProxyJump me@corp@first:2222,[2001:db8::1]:23,10.0.1.1
Host other
  ProxyCommand connect %h %p 100%%
`)
	s, err := Resolve(t.Context(), file, Destination{Host: "Web", User: "ops"})
	assert.NilError(t, err)
	assert.DeepEqual(t, s, &Settings{
		HostName: "10.0.0.1", User: "ops", Port: 2200,
		IdentityFiles: []string{home + "/id_ops", "/keys/10.0.0.1"}, KnownHosts: []string{"/with space/a", "/b"},
		Jumps: []Destination{{"first", "me@corp", 2222}, {"2001:db8::1", "", 23}, {"10.0.1.1", "", 0}},
	})
	assert.Equal(t, s.KnownAs(), "[10.0.0.1]:2200")

	s, err = Resolve(t.Context(), file, Destination{Host: "other", Port: 23})
	assert.NilError(t, err)
	assert.Equal(t, s.ProxyCommand, "connect other 23 100%")
	assert.Equal(t, len(s.IdentityFiles), 0)

	t.Setenv("PATH", home)
	_, err = Resolve(t.Context(), file, Destination{Host: "other"})
	assert.ErrorContains(t, err, "install the OpenSSH client")
	s, err = Resolve(t.Context(), "", Destination{Host: "Other", User: "ops"})
	assert.NilError(t, err)
	assert.Equal(t, s.User+"@"+s.Address(), "ops@other:22")
}

func TestKnownHostsMatchAsSSHKeygenDoes(t *testing.T) {
	public, _, err := ed25519.GenerateKey(nil)
	assert.NilError(t, err)
	key, err := ssh.NewPublicKey(public)
	assert.NilError(t, err)
	dir := t.TempDir()
	pattern := rapid.StringMatching(`!?([abA*?]{1,2}|\[[ab*]{1,2}\]:(23|2\*))`)
	rapid.Check(t, func(t *rapid.T) {
		s := &Settings{HostName: rapid.StringMatching(`[ab]{1,2}`).Draw(t, "host"), Port: rapid.IntRange(22, 23).Draw(t, "port")}
		patterns := strings.Join(rapid.SliceOfN(pattern, 1, 3).Draw(t, "patterns"), ",")
		if rapid.Bool().Draw(t, "hashed") {
			patterns = knownhosts.HashHostname(rapid.SampledFrom([]string{"a", "[a]:23"}).Draw(t, "name"))
		}
		s.KnownHosts = []string{write(t, dir, "known_hosts", fmt.Sprintf("%s %s", patterns, ssh.MarshalAuthorizedKey(key)))}
		known, err := s.Known()
		assert.NilError(t, err)
		listed, err := known.Verify(key)
		assert.NilError(t, err)
		assert.Equal(t, listed, exec.Command("ssh-keygen", "-F", s.KnownAs(), "-f", s.KnownHosts[0]).Run() == nil)
	})
}
