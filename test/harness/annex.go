//go:build e2e

package harness

import (
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"
)

// Annex returns an empty fleet on the network of a local cluster, for machines that join it by themselves.
// Its servers are at the load balancer's address.
func (c *Cluster) Annex(t testing.TB) *Fleet {
	t.Helper()
	f := &Fleet{User: c.User, id: "fleet-" + Unique(), inner: c.Footprint(t).Networks[0], firstPlace: 200}
	var err error
	f.Subnet, err = netip.ParsePrefix(f.Podman(t, "network", "inspect", "--format", "{{(index .Subnets 0).Subnet}}", f.inner)[0])
	assert.NilError(t, err)
	f.Door, f.Bastion = place(f.Subnet, 2), &Host{fleet: f, Address: place(f.Subnet, 1), Container: c.Container("lb")}
	f.Write(t, KeyFile+".pub", "")
	f.removeAtEnd(t, f.label())
	return f
}
