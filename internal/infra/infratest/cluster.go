package infratest

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/infra"
)

// Pool is one of the file's.
type Pool struct {
	// Roles and Keys are YAML: "control-plane, etcd" and "private: true, type: cx23".
	Name, Roles, Keys string
	Count             int
}

// ControlPlanes is a pool named cp.
func ControlPlanes(count int) Pool {
	return Pool{Name: "cp", Roles: "control-plane, etcd", Count: count}
}

// Workers is a pool named work.
func Workers(count int) Pool { return Pool{Name: "work", Roles: "worker", Count: count} }

// Cluster is a file and its state. Each command gets a new provider, as a new process would.
type Cluster struct {
	T        *testing.T
	Platform Platform

	// Provider is its name in the file, and Keys are its keys, each as YAML: "location: fsn1".
	Name, Provider string
	Keys           []string
	Pools          []Pool
	JoinPorts      []int
	// Skip names the nodes that plans leave out.
	Skip []string

	UID   string
	Login ssh.Signer
	Store *Store
	// Transcript holds all that a user could have seen: the log at its fullest, the steps and the errors.
	Transcript *Transcript

	// stop ends the command that is running.
	stop context.CancelFunc
}

const transcriptShown = 3000

// NewCluster returns one that does not exist yet.
func NewCluster(t *testing.T, platform Platform, name, provider string, keys ...string) *Cluster {
	c := &Cluster{T: t, Platform: platform, Provider: provider, Keys: keys, Transcript: &Transcript{}}
	t.Cleanup(func() {
		if text := c.Transcript.String(); t.Failed() {
			t.Logf("the transcript ends:\n%s", text[max(0, len(text)-transcriptShown):])
		}
	})
	return c.Another(name)
}

// Another returns a cluster with the same file but for its name, at the same platform, and with no state.
func (c *Cluster) Another(name string) *Cluster {
	_, key, err := ed25519.GenerateKey(nil)
	assert.NilError(c.T, err)
	other := *c
	other.Login, err = ssh.NewSignerFromKey(key)
	assert.NilError(c.T, err)
	other.Name, other.UID, other.Store = name, strings.ToLower(rand.Text()), &Store{}
	other.Keys = append([]string{}, c.Keys...)
	other.Pools = append([]Pool{}, c.Pools...)
	return &other
}

// Config parses the file as it is now.
func (c *Cluster) Config() *config.Cluster {
	c.T.Helper()
	text := fmt.Sprintf("apiVersion: slipway/v1\nname: %s\nprovider:\n  %s: {%s}\npools:\n",
		c.Name, c.Provider, strings.Join(c.Keys, ", "))
	for _, pool := range c.Pools {
		text += fmt.Sprintf("  - {name: %s, roles: [%s], count: %d, %s}\n", pool.Name, pool.Roles, pool.Count, pool.Keys)
	}
	cfg, err := config.Parse([]byte(text), config.Source{Name: "slipway.yaml"})
	assert.NilError(c.T, err, text)
	return cfg
}

// Open returns a new provider, which the caller closes.
func (c *Cluster) Open() infra.Provider {
	c.T.Helper()
	log := slog.New(slog.NewTextHandler(c.Transcript, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return c.Platform.Provider(infra.Cluster{
		Config: c.Config(), UID: c.UID, Login: c.Login, Store: c.Store, Log: log, JoinPorts: c.JoinPorts,
	})
}

// kill is for a command that is running. Nothing more is saved.
func (c *Cluster) kill() {
	c.Store.freeze(true)
	c.stop()
}

// Transcript is text that many may write at once.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *Transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
