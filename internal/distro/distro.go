// Package distro is the contract between slipway and a Kubernetes distribution.
package distro

import (
	"net"
	"net/netip"
	"slices"
	"strconv"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// Distribution says what runs where. It is pure: no clock, disk or network, and nothing of providers.
type Distribution interface {
	// Services returns what the node runs, in the order in which its programs should be sent.
	Services(c *Cluster, n *Node) ([]node.Service, error)
	// Manifests returns the objects that the cluster itself needs.
	Manifests(c *Cluster) ([]Manifest, error)
	Joining(c *Cluster) Joining
	// Annotations returns what the distribution's own tools expect on every Node.
	Annotations() map[string]string
	// Artifacts names those that a bundle must hold beyond what artifact.Versions lists.
	Artifacts(c *Cluster) []string
}

// Services that slipway itself waits for have the same name in every distribution.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Kubelet           = "kubelet"
)

// NodeBalancer is the Endpoint of a cluster whose nodes each balance across the control planes themselves.
const NodeBalancer = "127.0.0.1:16443"

// AdminGroup is bound to cluster-admin. Unlike system:masters, it can be revoked.
const AdminGroup = "slipway:cluster-admins"

// Manifest is a named set of Kubernetes objects.
type Manifest struct {
	Name, Title string
	YAML        []byte
	// Needs names services that must be healthy first, on every node that has them.
	Needs []string
	// After names a manifest that must be healthy first.
	After string
	// Watched is set where the distribution makes the objects itself, and the YAML only names them.
	Watched bool
}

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
	// Fenced is set where a firewall outside the machines decides which of their ports the world reaches.
	Fenced bool
	// Offline is set when images come from a bundle, not from their registries.
	Offline bool
	// Ingress is what a Supervisor's ChooseIngress has returned.
	Ingress string
	// AddonImages are those that the bundle holds for the file's add-ons.
	AddonImages []artifact.Ref
	Secrets     *pki.Secrets
	// Value returns what a secret in the file refers to.
	Value func(config.Secret) string
	// Leaf returns the node's certificate of that name, made to the request.
	Leaf func(n *Node, name string, request pki.Request) pki.Pair
}

// Node is a member of the cluster and its machine.
type Node struct {
	config.Node
	Address, PrivateAddress string
	// PodRange is set under the builtin network.
	PodRange netip.Prefix
	Facts    host.Facts
	// Etcd is set on an etcd member.
	Etcd Founding
	// Supervised is set under a Supervisor.
	Supervised bool
}

// Founding is what an etcd member is told while it has no data. It stays as it was then, so that no later
// change of members restarts it.
type Founding struct {
	// Members gives the private address of each, this one included, by name.
	Members map[string]string `json:"members"`
	// Joins is set unless they all start together.
	Joins bool `json:"joins,omitempty"`
}

// RunsPods reports whether the node is a Kubernetes Node; a dedicated etcd host is not, except under a Supervisor.
func (n *Node) RunsPods() bool {
	return n.Supervised || n.Has(config.ControlPlane) || n.Has(config.Worker)
}

// RolePrefix starts the labels that name a node's roles.
const RolePrefix = "node-role.kubernetes.io/"

// Taints are the pool's, and one that keeps ordinary pods off a node that is no worker.
func (n *Node) Taints() []config.Taint {
	taints, reserved := slices.Clone(n.Pool.Taints), config.Taint{Key: RolePrefix + string(config.ControlPlane), Effect: "NoSchedule"}
	// The API allows one taint for each key and effect, whatever the values.
	if n.Has(config.Worker) || slices.ContainsFunc(taints, func(t config.Taint) bool { return t.Key == reserved.Key && t.Effect == reserved.Effect }) {
		return taints
	}
	return append(taints, reserved)
}

// With returns the nodes that have the role.
func (c *Cluster) With(role config.Role) []*Node {
	return c.where(func(n *Node) bool { return n.Has(role) })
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

// Entrances returns where a machine that is not a node yet can reach the API.
func (c *Cluster) Entrances() []string {
	if c.Endpoint == NodeBalancer {
		return c.APIServers()
	}
	return []string{c.Endpoint}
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
