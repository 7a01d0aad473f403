package distro

import (
	"net"
	"slices"
	"strconv"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/pki"
)

// Cluster is all that a distribution may know. Until a value exists, it reads plan.Unknown.
type Cluster struct {
	Traits
	Config   *config.Cluster
	UID      string
	Versions artifact.Versions
	Nodes    []*Node
	// Endpoint is the host:port at which nodes reach the API.
	Endpoint string
	// APINames are the further names and addresses under which the API is reached.
	APINames []string
	// HasFirewall is set where a firewall outside the machines decides which of their ports the world reaches.
	HasFirewall bool
	// Offline is set when images come from a bundle, not from their registries.
	Offline bool
	// Ingress is what BundledCharts.ChooseIngress has returned.
	Ingress string
	// AddonImages are those that the bundle holds for the file's add-ons.
	AddonImages []artifact.Ref
	Secrets     *pki.Secrets
	// Value returns what a secret in the file refers to.
	Value func(config.Secret) string
	// Certificate returns the node's certificate of that name, made to the request.
	Certificate func(n *Node, name string, request pki.Request) pki.Pair
}

// With returns the nodes that have the role.
func (c *Cluster) With(role config.Role) []*Node {
	return c.where(func(n *Node) bool { return n.Has(role) })
}

// PodNodes returns the nodes that run pods.
func (c *Cluster) PodNodes() []*Node { return c.where((*Node).RunsPods) }

func (c *Cluster) where(keep func(*Node) bool) []*Node {
	var nodes []*Node
	for _, n := range c.Nodes {
		if keep(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// APIServers returns the host:port of each control plane's API server, sorted.
func (c *Cluster) APIServers() []string {
	var servers []string
	for _, n := range c.With(config.ControlPlane) {
		servers = append(servers, net.JoinHostPort(n.PrivateAddress, strconv.Itoa(c.Config.Kubernetes.API.Port)))
	}
	slices.Sort(servers)
	return servers
}

// JoinEndpoints returns where a machine that is not a node yet can reach the API.
func (c *Cluster) JoinEndpoints() []string {
	if c.Endpoint == NodeBalancer {
		return c.APIServers()
	}
	return []string{c.Endpoint}
}
