package record

import (
	"cmp"
	"slices"

	"slipway/internal/artifact"
)

// Missed is what runs have done to the cluster while they left a node out. The next plan that covers the node clears it.
// Most of that plan follows from comparing the node's files. This records what status cannot read from a node that is off,
// and what leaves no trace in any file.
type Missed struct {
	// Settings is set if the cluster file, or the cluster's set of nodes, has changed.
	Settings bool `json:"settings,omitempty"`
	// Versions are those that the node last ran, if the cluster has been upgraded since.
	Versions artifact.Versions `json:"versions,omitzero"`
	// Renewal is set if every certificate was to be issued again.
	Renewal bool `json:"renewal,omitempty"`
	// CAs and ServiceAccountKey are set if those have been rotated.
	CAs               bool `json:"cas,omitempty"`
	ServiceAccountKey bool `json:"serviceAccountKey,omitempty"`
}

// OldLogin is how a machine that has missed rotations of slipway's SSH login key is reached, and what it must stop accepting.
type OldLogin struct {
	// Key is the private key that it last accepted. It is empty if the machine has the present one too.
	Key string `json:"key,omitempty"`
	// Retired are the public keys that it may still accept.
	Retired []string `json:"retired,omitempty"`
}

// IsZero reports whether the machine accepts the present key alone.
func (l OldLogin) IsZero() bool { return l.Key == "" && len(l.Retired) == 0 }

// IsBehind reports whether the node has missed anything.
func (n Node) IsBehind() bool { return n.Missed != Missed{} || !n.OldLogin.IsZero() }

// KeepOldLogin notes that the node's machine still accepts a retired public key.
// private is that key's other half, or "" if the machine has been given its successor.
func (s *State) KeepOldLogin(name, private, public string) {
	s.EditNode(name, func(n *Node) {
		n.OldLogin.Key = cmp.Or(n.OldLogin.Key, private)
		if !slices.Contains(n.OldLogin.Retired, public) {
			n.OldLogin.Retired = slices.Concat(n.OldLogin.Retired, []string{public})
		}
	})
}

// OldLoginKeys lists the private keys that some machine takes in place of the present one.
func (s *State) OldLoginKeys() []string {
	var keys []string
	for _, name := range s.NodeNames() {
		if key := s.Nodes[name].OldLogin.Key; key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// MarkCaughtUp records that the node has been seen ready on all that it had missed.
func (s *State) MarkCaughtUp(name string) {
	s.EditNode(name, func(n *Node) { n.Missed = Missed{} })
}
