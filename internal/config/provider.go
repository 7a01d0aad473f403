package config

import (
	"fmt"
	"strings"
)

const (
	maxLocalControlPlanes = 9
	maxLocalNodes         = 200
)

func (c *Cluster) checkProvider(r *report, dir string) {
	switch names := c.Provider.names(); {
	case len(names) > 1:
		r.reject("provider", "name exactly one provider, not both %s", strings.Join(names[:2], " and "))
	case c.Provider.Attaches():
		c.checkAttach(r, dir)
	case c.Provider.Cloud() != nil:
		c.checkCloud(r, dir)
	case c.Provider.SSH != nil:
		c.refuseMachineKeys(r)
		c.Provider.SSH.check(r, dir)
	case c.Provider.Local != nil:
		c.refuseMachineKeys(r)
		c.checkLocalSubnet(r)
		c.checkLocalNodes(r)
	case r.valid("provider"):
		r.reject("provider", "name exactly one provider, as in {local: {}}")
	}
}

func (c *Cluster) checkLocalSubnet(r *report) {
	const path = "provider.local.subnet"
	subnet := c.Provider.Local.Subnet
	if !subnet.IsValid() || !checkRange(r, path, subnet) {
		return
	}
	if subnet.Bits() > 24 {
		r.reject(path, "%s is too small; use a /24 or larger", subnet)
	}
	checkApart(r, path, subnet, "network.pods", c.Network.Pods)
	checkApart(r, path, subnet, "network.services", c.Network.Services)
}

func (c *Cluster) checkLocalNodes(r *report) {
	if n := c.countWith(ControlPlane); n > maxLocalControlPlanes {
		r.note("pools", "the local provider takes at most %d control-plane nodes, not %d", maxLocalControlPlanes, n)
	}
	if n := c.count(); n > maxLocalNodes {
		r.note("pools", "the local provider takes at most %d nodes, not %d", maxLocalNodes, n)
	}
	for i, pool := range c.Pools {
		path := field(item("pools", i), "name")
		container := fmt.Sprintf("%s-%s", c.Name, nodeName(pool.Name, *pool.Count))
		if len(container) > maxDNSLabel && r.valid("name", path) {
			if !r.given(path) {
				path = "name"
			}
			r.reject(path, "the container name %s is over %d characters; shorten the cluster's or the pool's name", quote(container), maxDNSLabel)
		}
	}
}
