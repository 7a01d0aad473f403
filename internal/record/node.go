package record

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/infra"
	"slipway/internal/pki"
)

// Node is what the state holds of one node. Its machine's identity is in State.Infra.
type Node struct {
	Roles    []config.Role `json:"roles"`
	PodRange netip.Prefix  `json:"podRange,omitzero"`
	// HoldsData is set once etcd has been healthy on the node as a voting member. From then on it is never started empty.
	HoldsData      bool                  `json:"holdsData,omitempty"`
	InitialCluster distro.InitialCluster `json:"founding,omitzero"`
	EtcdID         etcd.ID               `json:"etcdID,omitempty"`
	// Move is set while the node is being taken to another address.
	Move Move `json:"move,omitzero"`
	// Rebooting is the ID of the boot that an unfinished reboot command set out to end.
	Rebooting string `json:"rebooting,omitempty"`
	// HalfRemoved is set once the node has been drained for removal. From then on it is never repaired.
	HalfRemoved bool       `json:"leaving,omitempty"`
	Joined      SelfJoined `json:"joined,omitzero"`
	// Missed and OldLogin are set while the node is behind, because runs have gone on without it.
	Missed   Missed   `json:"missed,omitzero"`
	OldLogin OldLogin `json:"oldLogin,omitzero"`
}

// SelfJoined is what a worker that joined by itself published on its Node, as it was when slipway adopted it.
type SelfJoined struct {
	Pool    string `json:"pool"`
	Address string `json:"address"`
	HostKey string `json:"hostKey"`
}

// Has reports whether the node has the role.
func (n Node) Has(role config.Role) bool { return slices.Contains(n.Roles, role) }

// IsSelfJoined reports whether the node joined by itself, so that no provider knows of it.
func (n Node) IsSelfJoined() bool { return n.Joined != SelfJoined{} }

// RolesOf returns a node's roles as the state holds them.
func RolesOf(n config.Node) []config.Role { return slices.Sorted(slices.Values(n.Pool.Roles)) }

// NodeNames lists the recorded nodes, sorted.
func (s *State) NodeNames() []string { return slices.Sorted(maps.Keys(s.Nodes)) }

// HasNode reports whether the node is recorded.
func (s *State) HasNode(name string) bool {
	_, recorded := s.Nodes[name]
	return recorded
}

// With lists the recorded nodes that have the role, sorted.
func (s *State) With(role config.Role) []string {
	return slices.DeleteFunc(s.NodeNames(), func(name string) bool { return !s.Nodes[name].Has(role) })
}

// EtcdVoters lists the recorded etcd members that have a vote, sorted. A member gets that once it holds the data.
func (s *State) EtcdVoters() []string {
	return slices.DeleteFunc(s.With(config.Etcd), func(name string) bool { return !s.Nodes[name].HoldsData })
}

// HoldsData reports whether etcd has ever been healthy. Until then the cluster counts as new.
func (s *State) HoldsData() bool {
	for _, n := range s.Nodes {
		if n.HoldsData {
			return true
		}
	}
	return false
}

// AsRecorded describes a node by its recorded roles, whatever the file says of it. Its pool has no name and no settings.
func (s *State) AsRecorded(name string) config.Node {
	return config.Node{Name: name, Pool: &config.Pool{Roles: s.Nodes[name].Roles}}
}

// SelfJoined returns the adopted workers, by name.
func (s *State) SelfJoined() map[string]SelfJoined {
	workers := map[string]SelfJoined{}
	for name, n := range s.Nodes {
		if n.IsSelfJoined() {
			workers[name] = n.Joined
		}
	}
	return workers
}

// Identities returns those of all nodes' machines, the adopted workers' included.
func (s *State) Identities() map[string]infra.Identity {
	all := writable(s.Infra.Machines)
	for name, worker := range s.SelfJoined() {
		all[name] = infra.Identity{HostKey: worker.HostKey, Address: worker.Address, PrivateAddress: worker.Address}
	}
	return all
}

// EditNode changes one node's record.
func (s *State) EditNode(name string, change func(*Node)) {
	n := s.Nodes[name]
	change(&n)
	s.Nodes[name] = n
}

// Forget drops all that is recorded of a node.
func (s *State) Forget(name string) {
	delete(s.Nodes, name)
	delete(s.Infra.Machines, name)
	maps.DeleteFunc(s.Certificates, func(key string, _ pki.Pair) bool { return strings.HasPrefix(key, name+"/") })
}

// KeepPin holds a forgotten host to its key until it is recorded again. A zero pin is not kept.
func (s *State) KeepPin(name string, pin infra.Identity) {
	if pin.HostKey != "" {
		s.Infra.Cleaned = writable(s.Infra.Cleaned)
		s.Infra.Cleaned[name] = pin
	}
}
