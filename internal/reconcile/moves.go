package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// A node's new address changes its files and its peers' like any other edit. These steps see to what is in no file:
// etcd's member list, and the pods that go on with the old address.

const (
	peerURLsStep = "cluster/etcd/peers"
	movedStep    = "cluster/moved"
)

// MoveRunner takes nodes to their new addresses.
type MoveRunner interface {
	// ClearStrandedPods removes what model.Transition.StrandedPods lists.
	ClearStrandedPods(ctx context.Context, w *model.Work) error
	// RedirectPeers has an etcd member's machine pass connections to its peers' old addresses on to the new ones.
	RedirectPeers(ctx context.Context, w *model.Work) error
	// UpdatePeerURLs puts the new addresses in etcd's member list, and ends the redirects.
	UpdatePeerURLs(ctx context.Context) error
	// RestartHostDaemons waits for the Node's new address, and then restarts its kubelet and its DaemonSet pods on the host's network.
	RestartHostDaemons(ctx context.Context, w *model.Work) error
	// FinishMoves waits until the Service kubernetes has no old address, and drops the old addresses from the state.
	FinishMoves(ctx context.Context) error
}

// moveChanges describes the old addresses that the state is to keep until the move is finished.
func (b *builder) moveChanges() []plan.Change {
	var changes []plan.Change
	for _, w := range b.MovingWhere(record.Move.Any) {
		isSaved := b.Move(w.Node) == b.Before.Nodes[w.Name].Move && w.PrivateAddress == b.Before.Infra.Machines[w.Name].PrivateAddress
		if !isSaved {
			changes = append(changes, plan.Change{Action: plan.Update, Subject: "node " + w.Name, Detail: "moves " + b.describeMove(w)})
		}
	}
	return changes
}

// describeMove gives the node's private addresses if those change, and otherwise the ones that slipway logs in at.
func (b *builder) describeMove(w *model.Work) string {
	move := b.Move(w.Node)
	if move.Private() {
		return move.PrivateAddress + " -> " + w.PrivateAddress
	}
	return move.Address + " -> " + w.Address
}

// moveSteps returns the steps of a move that come before or among the changes of services. moveNeeds orders the two.
func (b *builder) moveSteps() []plan.Step {
	var steps []plan.Step
	for _, w := range b.Work {
		steps = slices.Concat(steps, b.stopPodsSteps(w), b.redirectSteps(w))
	}
	return append(steps, b.peerURLSteps()...)
}

// moveNeeds names the steps of a move that the change of a service waits for.
func (b *builder) moveNeeds(w *model.Work, s *node.Service) []string {
	var ids []string
	if s.Is(distro.Kubelet) || slices.Contains(b.StrandedPods(w), w.Service(s.Name)) {
		ids = b.stopPodsID(w)
	}
	if !s.Is(distro.Etcd) {
		return ids
	}
	if !b.precedesPeerURLs(w) {
		return slices.Concat(ids, b.peerURLsID())
	}
	for _, member := range b.Work {
		ids = slices.Concat(ids, b.redirectID(member))
	}
	return ids
}

// precedesPeerURLs reports whether the change of the node's etcd is needed for the quorum that changes the member list.
// A member that has moved waits for that list if it can, since the leader could not otherwise send it a snapshot.
func (b *builder) precedesPeerURLs(w *model.Work) bool {
	isRepair := !b.JoinsEtcd(w.Node) && !w.InUse(distro.Etcd)
	return isRepair && (b.Inventory.MovesBreakQuorum() || !b.Move(w.Node).ChangesEtcdPeer())
}

func (b *builder) stopPodsID(w *model.Work) []string {
	return idIf(len(b.StrandedPods(w)) > 0, NodeStep(w.Name, "move/stop"))
}

func (b *builder) stopPodsSteps(w *model.Work) []plan.Step {
	if b.stopPodsID(w) == nil {
		return nil
	}
	step := plan.Step{
		ID: NodeStep(w.Name, "move/stop"), Node: w.Name, Summary: "stop the static pods that use old addresses", After: b.preparedID(w),
		Changes: []plan.Change{{Action: plan.Restart, Subject: distro.Kubelet}},
		Next:    seeStatus,
		Run:     func(ctx context.Context) error { return b.run.ClearStrandedPods(ctx, w) },
	}
	for _, pod := range b.StrandedPods(w) {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Restart, Subject: pod.Name})
	}
	return []plan.Step{step}
}

func (b *builder) redirectID(w *model.Work) []string {
	redirects := b.Before.Nodes[w.Name].HoldsData && b.Inventory.RedirectsEtcdPeers() && b.peerURLsID() != nil
	return idIf(redirects, NodeStep(w.Name, distro.Etcd+"/redirect"))
}

func (b *builder) redirectSteps(w *model.Work) []plan.Step {
	if b.redirectID(w) == nil {
		return nil
	}
	return []plan.Step{{
		ID: NodeStep(w.Name, distro.Etcd+"/redirect"), Node: w.Name, Summary: "lead etcd to its peers' new addresses", After: b.preparedID(w),
		Changes: []plan.Change{{
			Action: plan.Create, Subject: "nftables table slipway_redirect", Detail: "until etcd's member list has the new addresses",
		}},
		Next: again("check that nft works there, and that the kernel has NAT"),
		Run:  func(ctx context.Context) error { return b.run.RedirectPeers(ctx, w) },
	}}
}

func (b *builder) peerURLsID() []string {
	return idIf(slices.ContainsFunc(b.Nodes, func(n *model.Node) bool { return b.Move(n).ChangesEtcdPeer() }), peerURLsStep)
}

func (b *builder) peerURLSteps() []plan.Step {
	if b.peerURLsID() == nil {
		return nil
	}
	step := plan.Step{
		ID: peerURLsStep, Summary: "put the new addresses in etcd's member list",
		Next: again(fmt.Sprintf("check that %d/tcp is open between the etcd hosts", distro.EtcdPeerPort)),
		Run:  b.run.UpdatePeerURLs,
	}
	if b.Inventory.MovesBreakQuorum() {
		step.Disruption = "the API is away until etcd and an API server run at their new addresses; pods keep running"
	}
	for _, w := range b.Work {
		if move := b.Move(w.Node); move.ChangesEtcdPeer() {
			detail := move.EtcdPeer + " -> " + distro.EtcdPeer(w.PrivateAddress)
			step.Changes = append(step.Changes, plan.Change{Action: plan.Update, Subject: "etcd member " + w.Name, Detail: detail})
		}
		step.After = append(step.After, b.redirectID(w)...)
		if w.Has(config.Etcd) && b.precedesPeerURLs(w) {
			step.After = append(step.After, serviceID(w, distro.Etcd)...)
		}
	}
	return []plan.Step{step}
}

// hostDaemonSteps restart each moved node's DaemonSet pods on the host's network, after all the work.
// A CNI's agent and kube-proxy read their node's address only when they start.
func (b *builder) hostDaemonSteps(work []plan.Step) []plan.Step {
	var steps []plan.Step
	for _, w := range b.MovingWhere(record.Move.Private) {
		if !w.RunsPods() {
			continue
		}
		steps = append(steps, plan.Step{
			ID: NodeStep(w.Name, "move/daemons"), Node: w.Name, Summary: "wait for the Node's new address, and restart its network's daemons",
			After: plan.IDs(work),
			Changes: []plan.Change{
				{Action: plan.Restart, Subject: w.ServiceName(distro.Kubelet)},
				{Action: plan.Restart, Subject: "DaemonSet pods on the host's network"},
			},
			Next: seeStatus,
			Run:  func(ctx context.Context) error { return b.run.RestartHostDaemons(ctx, w) },
		})
	}
	return steps
}

// movedSteps end the moves, once the cluster is ready.
func (b *builder) movedSteps() []plan.Step {
	step := plan.Step{
		ID: movedStep, Summary: "record that the old addresses are out of use", Phase: plan.Verifying, After: []string{ReadyStep},
		Next: seeStatus,
		Run:  b.run.FinishMoves,
	}
	var moves []string
	for _, w := range b.MovingWhere(record.Move.Any) {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Verify, Subject: "node " + w.Name, Detail: b.describeMove(w)})
		moves = append(moves, w.Name+" ("+b.describeMove(w)+")")
	}
	if len(moves) == 0 {
		return nil
	}
	step.Effect = plan.Effect{Verb: "Moves", Object: strings.Join(moves, ", ")}
	return []plan.Step{step}
}
