package config

import (
	"fmt"
	"slices"
)

// Node is one member of a pool.
type Node struct {
	// Name is empty for a host that the file does not name, until the provider has learnt it.
	Name string
	Pool *Pool
	// Host is set where the machine is the user's own.
	Host *Host
}

// Has reports whether the node has the role.
func (n Node) Has(role Role) bool { return slices.Contains(n.Pool.Roles, role) }

// Nodes lists every node, in the order of the file.
func (c *Cluster) Nodes() []Node {
	var nodes []Node
	for i := range c.Pools {
		pool := &c.Pools[i]
		for n := range *pool.Count {
			node := Node{Name: nodeName(pool.Name, n+1), Pool: pool}
			if n < len(pool.Hosts) {
				node.Name, node.Host = pool.Hosts[n].Name, &pool.Hosts[n]
			}
			nodes = append(nodes, node)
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
