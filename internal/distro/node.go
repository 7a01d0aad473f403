package distro

import (
	"net/netip"
	"slices"

	"slipway/internal/config"
	"slipway/internal/hostinfo"
)

// Node is one node of the cluster, and its machine.
type Node struct {
	config.Node
	Address, PrivateAddress string
	// PodRange is set under the builtin network.
	PodRange netip.Prefix
	Facts    hostinfo.Facts
	// Etcd is set on an etcd member.
	Etcd InitialCluster
	// FormerPeerAddress is set on a member that has moved, while its peers still dial it at that address and are redirected.
	FormerPeerAddress string
	// KubeletOnEveryNode is a copy of the distribution's trait.
	KubeletOnEveryNode bool
}

// RunsPods reports whether the node is a Kubernetes Node. In most distributions a dedicated etcd host is not.
func (n *Node) RunsPods() bool {
	return n.KubeletOnEveryNode || n.Has(config.ControlPlane) || n.Has(config.Worker)
}

// Taints returns the pool's taints, and one that keeps ordinary pods off a node that is no worker.
func (n *Node) Taints() []config.Taint {
	taints := slices.Clone(n.Pool.Taints)
	reserved := config.Taint{Key: RolePrefix + string(config.ControlPlane), Effect: "NoSchedule"}
	// The API allows one taint for each key and effect, whatever the values.
	clashes := func(t config.Taint) bool { return t.Key == reserved.Key && t.Effect == reserved.Effect }
	if n.Has(config.Worker) || slices.ContainsFunc(taints, clashes) {
		return taints
	}
	return append(taints, reserved)
}
