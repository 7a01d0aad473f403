package model

import (
	"cmp"
	"maps"
	"net"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/node"
	"slipway/internal/record"
)

// A node moves when its host is found at another address than the recorded one. Only the user's own hosts do:
// a provider that makes machines gives each its private address for life.

// Move returns the addresses that the node had before a move that is not applied yet, or not finished. It is zero for any other node.
func (inv *Inventory) Move(name string) record.Move {
	recorded, known := inv.State.Nodes[name]
	was, pinned := inv.State.Infra.Machines[name]
	now := inv.Provided.Machines[name]
	move := recorded.Move
	if !known || !pinned || !inv.Provided.UserOwned || now.Status != infra.Running {
		return move
	}
	if now.Address != was.Address {
		move.Address = cmp.Or(move.Address, was.Address)
	}
	if now.PrivateAddress != was.PrivateAddress {
		move.PrivateAddress = cmp.Or(move.PrivateAddress, was.PrivateAddress)
		if recorded.HoldsData {
			move.EtcdPeer = cmp.Or(move.EtcdPeer, distro.EtcdPeer(was.PrivateAddress))
		}
	}
	return move
}

// Moved lists the file's nodes whose private addresses change, in the file's order.
// A skipped node is not among them, since its move goes on only once it is back.
func (inv *Inventory) Moved() []string {
	var names []string
	for _, n := range inv.Provided.Nodes {
		if inv.Move(n.Name).Private() && !slices.Contains(inv.Waiting, n.Name) && !inv.IsSkipped(n.Name) {
			names = append(names, n.Name)
		}
	}
	return names
}

// MovesBreakQuorum reports whether so many etcd members have moved that the others are no quorum.
// etcd then cannot agree to the new addresses until its members are helped to find each other.
func (inv *Inventory) MovesBreakQuorum() bool {
	voters := inv.State.EtcdVoters()
	var moved, inPlace int
	for _, name := range voters {
		switch {
		case inv.Move(name).ChangesEtcdPeer():
			moved++
		case inv.Provided.Machines[name].Status == infra.Running:
			inPlace++
		}
	}
	return moved > 0 && 2*inPlace <= len(voters)
}

// RedirectsEtcdPeers reports whether the members' machines must pass connections to old peer addresses on to the new ones.
// A member that is alone makes no such connection.
func (inv *Inventory) RedirectsEtcdPeers() bool {
	return inv.MovesBreakQuorum() && len(inv.State.With(config.Etcd)) > 1
}

// describeMovedMembers tells the etcd members that have moved of the present addresses, and of those that their peers still dial.
func (d *Draft) describeMovedMembers(inv *Inventory) {
	members := d.With(config.Etcd)
	for _, n := range members {
		move := inv.Move(n.Name)
		if !move.Private() || d.stage.IsLeaving(n.Name) || d.stage.Restore != nil {
			continue
		}
		n.Etcd.Members = maps.Clone(n.Etcd.Members)
		for _, peer := range members {
			if _, listed := n.Etcd.Members[peer.Name]; listed {
				n.Etcd.Members[peer.Name] = peer.PrivateAddress
			}
		}
		if inv.RedirectsEtcdPeers() {
			n.FormerPeerAddress, _, _ = net.SplitHostPort(move.EtcdPeer)
		}
	}
}

// Move returns the node's move, if this stage carries one out. Only a first stage does.
func (t *Transition) Move(n *Node) record.Move {
	if t.Predicted || n.Leaving {
		return record.Move{}
	}
	move := t.Inventory.Move(n.Name)
	if t.Stage.Restore != nil {
		// etcd starts anew, at the new addresses.
		move.EtcdPeer = ""
	}
	return move
}

// MovingWhere returns the nodes whose moves match.
func (t *Transition) MovingWhere(matches func(record.Move) bool) []*Work {
	return slices.DeleteFunc(slices.Clone(t.Work), func(w *Work) bool { return !matches(t.Move(w.Node)) })
}

// recordMove saves the node's new private address together with its old ones, so that no kill loses what etcd still calls it.
func (t *Transition) recordMove(st *record.State, n *Node) {
	move := t.Move(n)
	if !move.Any() {
		return
	}
	st.EditNode(n.Name, func(recorded *record.Node) { recorded.Move = move })
	identity := st.Infra.Machines[n.Name]
	identity.PrivateAddress = n.PrivateAddress
	st.Infra.Machines[n.Name] = identity
}

// leavesOldAddress reports whether the service runs at an address that its node is leaving.
// It may still pass its probe, but it serves nobody there, and its old files are nothing to go back to.
func (t *Transition) leavesOldAddress(n *Node, s *node.Service) bool {
	if s.Is(distro.Etcd) {
		return t.Move(n).ChangesEtcdPeer()
	}
	return t.Move(n).Private()
}

// StrandedPods returns the node's static pods that change, and that its kubelet may be unable to replace.
// A kubelet that has not reached the API since it started stops no pod, and starts none under the name of one that it has not stopped.
func (t *Transition) StrandedPods(w *Work) []*node.Service {
	if w.Seen == nil || !t.mayHaveLostAPI(w.Node) {
		return nil
	}
	return w.ServicesWhere(func(s *node.Service) bool {
		d := w.Delta(s.Name)
		if d == nil || d.Fresh {
			return false
		}
		// The node's HAProxy passes its probe even if it leads nowhere.
		return s.Name == distro.BalancerService || s.Pod != "" && !w.InUse(s.Name)
	})
}

// mayHaveLostAPI reports whether a change of addresses may have cut the node's kubelet off from the API.
func (t *Transition) mayHaveLostAPI(n *Node) bool {
	if t.Predicted {
		return false
	}
	if t.Move(n).Private() {
		return true
	}
	if t.Before.Nodes[n.Name].Missed.Settings && t.API != nil && kubeobj.NodeReady(t.LiveNode(n)) != nil {
		// The control planes may have moved while it was away.
		return true
	}
	if len(t.moved) == 0 {
		return false
	}
	stays := func(other *Node) bool { return other.Has(config.ControlPlane) && !slices.Contains(t.moved, other.Name) }
	return t.APIIsDown() || !slices.ContainsFunc(t.Nodes, stays)
}

// EtcdVoters returns the nodes whose members have a vote when the stage begins.
func (t *Transition) EtcdVoters() []*Work {
	return slices.DeleteFunc(slices.Clone(t.Work), func(w *Work) bool { return !t.Before.Nodes[w.Name].HoldsData })
}
