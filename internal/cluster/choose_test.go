package cluster

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
)

func TestAnotherProviderCannotOpenTheState(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeAndTwo)
	const file = "apiVersion: slipway/v1\nname: demo\nprovider: {ssh: {}}\npools: [{name: cp, roles: [control-plane, etcd], hosts: [{address: a.test}]}]\n"
	cfg, err := config.Parse([]byte(file), config.Source{Name: "test", Dir: dir})
	assert.NilError(t, err)
	_, err = Open(t.Context(), cfg, Options{Write: true})
	assert.ErrorContains(t, err, "is for the provider local, but the file names ssh")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
	open(t, dir, threeAndTwo).Close()
}
