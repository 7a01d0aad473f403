package config

import (
	"fmt"
	"slices"
)

// Node is one member of a pool.
type Node struct {
	Name string
	Pool *Pool
}

// Has reports whether the node has the role.
func (n Node) Has(role Role) bool { return slices.Contains(n.Pool.Roles, role) }

// Nodes lists every node, in the order of the file.
func (c *Cluster) Nodes() []Node {
	var nodes []Node
	for i := range c.Pools {
		pool := &c.Pools[i]
		for n := range *pool.Count {
			nodes = append(nodes, Node{Name: nodeName(pool.Name, n+1), Pool: pool})
		}
	}
	return nodes
}

func nodeName(pool string, n int) string { return fmt.Sprintf("%s-%d", pool, n) }

// count does not call Nodes, because it also serves files that ask for far too many.
func (c *Cluster) count() (n int) {
	for _, pool := range c.Pools {
		n += *pool.Count
	}
	return n
}

func (c *Cluster) countWith(role Role) (n int) {
	for _, pool := range c.Pools {
		if slices.Contains(pool.Roles, role) {
			n += *pool.Count
		}
	}
	return n
}
