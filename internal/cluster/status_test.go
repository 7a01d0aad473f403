package cluster

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestStatusReportsTheClusterAndNotAnEditThatIsPending(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	const controlPlane = "pools:\n- {name: cp, roles: [control-plane, etcd, worker]}\n"
	create(t, dir, controlPlane)
	c := open(t, dir, controlPlane+"- {name: new, roles: [worker]}\nnetwork: {domain: other.test}\n")
	defer c.Close()

	status, err := c.Status(t.Context())
	assert.NilError(t, err)
	assert.Equal(t, len(status.Nodes), 1)
	assert.Equal(t, status.Nodes[0].Name, "cp-1")
	assert.Assert(t, !status.Healthy)
	assert.Assert(t, strings.Contains(strings.Join(status.Warnings, "\n"), "network.domain cannot change"), status.Warnings)
}
