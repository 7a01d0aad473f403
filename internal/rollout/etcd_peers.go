package rollout

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// etcd's members dial each other at the addresses in their member list, and only a quorum can change that list.
// So when most have moved, each member's machine redirects the old addresses to the new ones for as long as the list has them.
// etcd then elects a leader as after any restart, and no member, log entry or write is dropped.

// temporaryPeerPort is in the peer URL of a member that has had to give up its old one before it could have its new one.
// etcd lets no two members have one URL, so members that swap addresses need a third. Nothing listens on it.
const temporaryPeerPort = "2382"

// RedirectPeers implements reconcile.Runner. It goes by what the state says of the member list at that moment.
func (s *Stage) RedirectPeers(ctx context.Context, w *model.Work) error {
	return s.redirectPeers(ctx, w, s.Store.Read())
}

func (s *Stage) redirectPeers(ctx context.Context, w *model.Work, st *record.State) error {
	var redirects []node.Redirect
	for _, peer := range s.t.Draft.With(config.Etcd) {
		r := node.Redirect{From: st.Nodes[peer.Name].Move.EtcdPeer, To: distro.EtcdPeer(peer.PrivateAddress)}
		if s.t.Inventory.RedirectsEtcdPeers() && peer.Name != w.Name && r.From != "" && r.From != r.To {
			redirects = append(redirects, r)
		}
	}
	command := node.SetRedirects(w.PrivateAddress, redirects)
	return s.despiteBrokenLinks(w.Name, "redirects", func() error { return s.Remote.Host(w.Name).Run(ctx, command) })
}

// UpdatePeerURLs implements reconcile.Runner. It changes one member at a time.
func (s *Stage) UpdatePeerURLs(ctx context.Context) error {
	for _, w := range s.t.MovingWhere(record.Move.ChangesEtcdPeer) {
		wanted := distro.EtcdPeer(w.PrivateAddress)
		if holder := s.otherMemberAt(wanted, w.Name); holder != "" {
			temporary := net.JoinHostPort(s.Store.Read().Infra.Machines[holder].PrivateAddress, temporaryPeerPort)
			if err := s.movePeer(ctx, holder, temporary); err != nil {
				return err
			}
		}
		if err := s.movePeer(ctx, w.Name, wanted); err != nil {
			return err
		}
	}
	return nil
}

// otherMemberAt returns the node, apart from the named one, that the member list has at the host:port, or "".
func (s *Stage) otherMemberAt(peer, except string) string {
	st := s.Store.Read()
	for _, name := range st.With(config.Etcd) {
		listedAt := st.Nodes[name].Move.EtcdPeer
		if listedAt == "" {
			listedAt = distro.EtcdPeer(st.Infra.Machines[name].PrivateAddress)
		}
		if name != except && st.Nodes[name].HoldsData && listedAt == peer {
			return name
		}
	}
	return ""
}

// movePeer gives a member another peer URL: first in etcd, then in the redirects, and last in the state.
// A kill in between leaves at most this member out of its peers' reach. It can still dial them, which carries messages both ways.
func (s *Stage) movePeer(ctx context.Context, name, peer string) error {
	peerURL := "https://" + peer
	err := wait.Until(ctx, "etcd to list "+name+" at "+peer, wait.Stretched(ctx, quorumLimit), func(ctx context.Context) error {
		return s.setPeerURL(ctx, name, peerURL)
	})
	if err != nil {
		return err
	}

	note := func(st *record.State) {
		st.EditNode(name, func(n *record.Node) {
			n.Move.EtcdPeer = peer
			if peer == distro.EtcdPeer(st.Infra.Machines[name].PrivateAddress) {
				n.Move.EtcdPeer = ""
			}
		})
	}
	next := s.Store.Read().Clone()
	note(next)
	// This also clears the redirects of a run that was killed, where the members that it moved have since made a quorum.
	err = wait.All(s.t.EtcdVoters(), func(w *model.Work) error { return fail.About(w.Name, s.redirectPeers(ctx, w, next)) })
	if err != nil {
		return err
	}
	return s.Store.Update(ctx, note)
}

// setPeerURL succeeds only once it finds the URL in the member list, so it is called until then.
func (s *Stage) setPeerURL(ctx context.Context, name, peerURL string) error {
	health, err := s.checkEtcd(ctx, s.membersOutOfService()...)
	if err != nil {
		return err
	}
	member, listed := health.MemberOf(name)
	if !listed {
		return wait.Permanent(fail.Failed.Errorf("etcd has no member for %s", name).Then("run slipway replace %s", name))
	}
	if slices.Equal(member.PeerURLs, []string{peerURL}) {
		return nil
	}
	return errors.Join(fmt.Errorf("it has %v", member.PeerURLs), health.Client().SetPeerURL(ctx, member.ID, peerURL))
}

// membersOutOfService lists the etcd members that cannot answer yet: the dead, and those that restart once the member list
// has their new addresses. To ask them would only cost time.
func (s *Stage) membersOutOfService() []string {
	return slices.DeleteFunc(s.Store.Read().With(config.Etcd), func(name string) bool {
		w := s.t.WorkOn(name)
		return w != nil && (s.t.Inventory.MovesBreakQuorum() || !s.t.Move(w.Node).ChangesEtcdPeer())
	})
}
