package state

import (
	"crypto/ed25519"
	"encoding/pem"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(holdVar); path != "" {
		holdLock(path)
	}
	// Parsing comes later, so -rapid.seed on the command line still wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type record struct {
	Secret string `json:"secret"`
}

// sandbox gives the test an empty home folder, and a state path inside it.
func sandbox(t *testing.T) (home string, cfg config.State) {
	t.Helper()
	home = t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	t.Setenv(identityVar, "")
	return home, config.State{Path: filepath.Join(home, ".slipway")}
}

// person has a value for SLIPWAY_IDENTITY and one for state.recipients.
type person struct{ private, public string }

func agePerson(t *testing.T) person {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	return person{key.String(), key.Recipient().String()}
}

func sshPerson(t *testing.T, passphrase string) person {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	assert.NilError(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase))
	}
	assert.NilError(t, err)
	sshPublic, err := ssh.NewPublicKey(public)
	assert.NilError(t, err)
	return person{file(t, string(pem.EncodeToMemory(block))), sshRecipient(sshPublic)}
}

func (p person) open(t *testing.T, cfg config.State, recipients ...string) *Store {
	t.Helper()
	t.Setenv(identityVar, p.private)
	cfg.Recipients = recipients
	return Open(cfg, "demo")
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	assert.NilError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func lock(t *testing.T, s *Store) (unlock func()) {
	t.Helper()
	unlock, err := s.Lock(t.Context())
	assert.NilError(t, err)
	t.Cleanup(unlock)
	return unlock
}

func save(t *testing.T, s *Store, secret string) {
	t.Helper()
	defer lock(t, s)()
	assert.NilError(t, s.Save(t.Context(), record{secret}))
}

func load(t *testing.T, s *Store) string {
	t.Helper()
	var r record
	found, err := s.Load(t.Context(), &r)
	assert.NilError(t, err)
	assert.Assert(t, found)
	return r.Secret
}

func loadError(t *testing.T, s *Store) error {
	t.Helper()
	_, err := s.Load(t.Context(), &record{})
	return err
}

func list(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	assert.NilError(t, err)
	names := []string{}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	assert.NilError(t, err)
	return string(data)
}
