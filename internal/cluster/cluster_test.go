package cluster

import (
	"testing"

	"filippo.io/age"
	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/record"
)

func TestAnotherProviderCannotOpenTheState(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	t.Setenv("SLIPWAY_IDENTITY", identity.String())
	dir := t.TempDir()
	open := func(file string) (*Cluster, error) {
		cfg, err := config.Parse([]byte("apiVersion: slipway/v1\nname: demo\n"+file), config.Source{Name: "test", Dir: dir})
		assert.NilError(t, err)
		return Open(t.Context(), cfg, Options{Write: true})
	}
	const local = "provider: {local: {}}"
	c, err := open(local)
	assert.NilError(t, err)
	assert.NilError(t, c.env.Store.Update(t.Context(), func(*record.State) {}))
	c.Close()

	_, err = open("provider: {ssh: {}}\npools: [{name: cp, roles: [control-plane, etcd], hosts: [{address: a.test}]}]")
	assert.ErrorContains(t, err, "is for the provider local, but the file names ssh")
	assert.Equal(t, fail.KindOf(err), fail.Refused)

	c, err = open(local)
	assert.NilError(t, err, "the refusal has released the lock")
	c.Close()
}
