package lifecycle

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro/distrotest"
	"slipway/internal/model"
)

func TestPublicAddressesBetweenNodesAreReported(t *testing.T) {
	c := distrotest.Describe(t, "pools: [{name: all, roles: [control-plane, worker], count: 3}, {name: db, roles: [etcd]}]")
	for i, address := range []string{"10.0.0.1", "100.64.0.1", "203.0.113.1", "203.0.113.2"} {
		c.Nodes[i].PrivateAddress = address
	}
	warnings := func() string { return strings.Join(SecurityWarnings(&model.Draft{Cluster: *c}, nil), "\n") }
	assert.Check(t, strings.Contains(warnings(), "a public one on all-3 (203.0.113.1), so"), warnings())

	c.HasFirewall = true
	assert.Equal(t, warnings(), "")

	c.HasFirewall = false
	c.Nodes = c.Nodes[2:]
	assert.Equal(t, warnings(), "", "one node sends no pod traffic to another")
}
