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
	// Each node has a container and a volume; the load balancer and the network are the other two.
	made, parts := c.Footprint(t), 2*len(c.Outputs(t).Nodes)+2
	c.Slipway(t, "destroy", "--yes").Expect(t, exitRefused, "--confirm "+c.Name)
	c.Slipway(t, "destroy", "--confirm", "another").Expect(t, exitRefused, "nothing was removed")
	assert.Assert(t, cmp.Len(c.Remaining(t, made), parts))

	c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
	assert.Assert(t, cmp.Len(c.Remaining(t, made), 0))
	_, err := os.Stat(c.Path(".slipway/" + c.Name))
	assert.ErrorIs(t, err, os.ErrNotExist)
}
