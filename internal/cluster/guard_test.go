package cluster

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/node"
)

const threeAndTwo = "pools: [{name: cp, roles: [control-plane, etcd], count: 3}, {name: work, roles: [worker], count: 2}]\n"

func TestUnsafeEditsAreRefused(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeAndTwo)
	for file, want := range map[string]string{
		threeAndTwo + "network: {pods: 10.60.0.0/16, cni: none}":       "network.cni cannot change from builtin to none\nnetwork.pods cannot change",
		threeAndTwo + "kubernetes: {api: {port: 7443}}":                "kubernetes.api.port cannot change",
		strings.Replace(threeAndTwo, "[worker]", "[control-plane]", 1): "the roles of work-1 cannot change",
	} {
		c := open(t, dir, file)
		_, err := c.Plan(t.Context())
		c.Close()
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fail.KindOf(err), fail.Refused)
	}
	for _, file := range []string{threeAndTwo + "kubernetes: {version: 1.37}", strings.Replace(threeAndTwo, "count: 2", "count: 3", 1)} {
		c := open(t, dir, file)
		err := c.refuseUnsafeEdits(c.sketch())
		c.Close()
		assert.NilError(t, err)
	}
}

func TestEtcdIsNeverStartedEmpty(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeAndTwo)
	c := open(t, dir, threeAndTwo)
	defer c.Close()

	_, _, err := planRunning(t, c, func(m *member, s node.Service) condition {
		if m.Name == "cp-2" && s.Name == distro.Etcd {
			return wiped
		}
		return intact
	})
	assert.ErrorContains(t, err, "will not start it empty")

	// Here the machines themselves are gone.
	_, err = c.Plan(t.Context())
	assert.ErrorContains(t, err, "cp-3: the data of etcd")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
}
