package record

// Move holds the addresses that a node had, from when new ones are first saved until the cluster is ready on those.
// A field is empty if that address has not changed.
type Move struct {
	Address        string `json:"address,omitempty"`
	PrivateAddress string `json:"privateAddress,omitempty"`
	// EtcdPeer is the host:port that etcd's member list has for the node. It is emptied once the list has the new address.
	EtcdPeer string `json:"etcdPeer,omitempty"`
}

// Any reports whether either address changes.
func (m Move) Any() bool { return m != Move{} }

// Private reports whether the address at which other nodes reach this one changes.
func (m Move) Private() bool { return m.PrivateAddress != "" }

// ChangesEtcdPeer reports whether etcd's member list has yet to be given the node's new address.
func (m Move) ChangesEtcdPeer() bool { return m.EtcdPeer != "" }
