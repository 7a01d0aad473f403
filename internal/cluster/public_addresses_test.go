package cluster

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"slipway/internal/distro/distrotest"
)

func TestPublicAddressesBetweenNodesAreReported(t *testing.T) {
	c := distrotest.Describe(t, "pools: [{name: all, roles: [control-plane, worker], count: 3}, {name: db, roles: [etcd]}]")
	for i, address := range []string{"10.0.0.1", "100.64.0.1", "203.0.113.1", "203.0.113.2"} {
		c.Nodes[i].PrivateAddress = address
	}
	assert.Check(t, is.Contains(strings.Join(publicAddressWarnings(c), "\n"), "a public one on all-3 (203.0.113.1), so"))

	c.HasFirewall = true
	assert.Check(t, is.Len(publicAddressWarnings(c), 0))

	c.HasFirewall, c.Nodes = false, c.Nodes[2:]
	assert.Check(t, is.Len(publicAddressWarnings(c), 0), "one node sends no pod traffic to another")
}
