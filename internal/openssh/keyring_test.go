package openssh

import (
	"crypto/ed25519"
	"net"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh/agent"
	"gotest.tools/v3/assert"
)

// startAgent returns the socket of an agent that holds one key.
func startAgent(t *testing.T) string {
	_, key, err := ed25519.GenerateKey(nil)
	assert.NilError(t, err)
	keys := agent.NewKeyring()
	assert.NilError(t, keys.Add(agent.AddedKey{PrivateKey: key}))

	socket := filepath.Join(t.TempDir(), "s")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	assert.NilError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _ = agent.ServeAgent(keys, conn) }()
		}
	}()
	return socket
}

// A replacement closes every connection between a node's removal and its return.
func TestAgentKeysSignAfterClose(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	settings := &Settings{Agent: startAgent(t)}
	var keyring Keyring
	for range 2 {
		signers, err := keyring.Usual(t.Context(), settings)
		assert.NilError(t, err)
		_, err = signers[0].Sign(nil, []byte("challenge"))
		assert.NilError(t, err)
		keyring.Close()
	}
}
