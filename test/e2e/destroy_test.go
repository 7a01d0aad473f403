//go:build e2e

package e2e

import (
	"os"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

func expectCleanDestroy(t *testing.T, c *harness.Cluster) {
	made, nodes := c.Footprint(t), len(c.Outputs(t).Nodes)
	assert.Assert(t, cmp.Len(made.Containers, nodes+1), "the nodes and the load balancer")
	assert.Assert(t, cmp.Len(made.Networks, 1))
	assert.Assert(t, len(made.Volumes) >= nodes, "found only the volumes %v", made.Volumes)

	c.Slipway(t, "destroy", "--yes").Expect(t, exitRefused, "--confirm "+c.Name)
	c.Slipway(t, "destroy", "--confirm", "another").Expect(t, exitRefused, "nothing was changed")
	assert.Assert(t, cmp.Len(c.Remaining(t, made), len(made.Containers)+len(made.Networks)+len(made.Volumes)))

	c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
	assert.Assert(t, cmp.Len(c.Remaining(t, made), 0))
	_, err := os.Stat(c.Path(".slipway/" + c.Name))
	assert.ErrorIs(t, err, os.ErrNotExist)
}
