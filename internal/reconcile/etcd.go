package reconcile

import (
	"context"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// etcd's members change one at a time, and in this order: those that are down are repaired, dead ones are removed,
// and new ones join. Members that are in use restart only once the dead ones have gone.

// learnerStep adds a node's member to etcd, without a vote, just before it starts.
func (b *builder) learnerStep(w *model.Work) plan.Step {
	step := plan.Step{
		ID: NodeStep(w.Name, distro.Etcd+"/join"), Node: w.Name, Summary: "add to etcd as a learner",
		After: slices.Concat(b.etcdRepairsID(), b.earlierJoinersID(w)),
		Changes: []plan.Change{{
			Action: plan.Create, Subject: "etcd member " + distro.EtcdPeerURL(w.PrivateAddress),
			Detail: "it is promoted once it has caught up",
		}},
		Next: seeStatus,
		Run:  func(ctx context.Context) error { return b.run.AddLearner(ctx, w) },
	}
	if b.Spec.Distro.Etcd().JoinsItself() {
		step.Summary = "check that etcd can take a member"
	}
	return step
}

// etcdRepairsID names the steps that start the voting members that are down, and that give etcd their new addresses.
func (b *builder) etcdRepairsID() []string {
	ids := b.peerURLsID()
	for _, w := range b.Work {
		if !b.JoinsEtcd(w.Node) && !w.InUse(distro.Etcd) {
			ids = append(ids, serviceID(w, distro.Etcd)...)
		}
	}
	return ids
}

// earlierJoinersID names the steps after which the members that join before this one have been promoted.
func (b *builder) earlierJoinersID(w *model.Work) []string {
	var ids []string
	for _, earlier := range b.Work[:slices.Index(b.Work, w)] {
		if b.JoinsEtcd(earlier.Node) {
			ids = append(ids, serviceID(earlier, distro.Etcd)...)
		}
	}
	return ids
}

// deadMembersID names the removals of dead members that a change to the node's etcd waits for.
// A repair waits for none, since the removals may need its vote.
func (b *builder) deadMembersID(w *model.Work) []string {
	if !w.InUse(distro.Etcd) && !b.JoinsEtcd(w.Node) {
		return nil
	}
	return deadLeaveID(b.Stage.RemoveDead)
}

// deadLeaveID names the steps that take those nodes' members out of etcd.
func deadLeaveID(dead model.Removals) []string {
	var ids []string
	for _, r := range dead.Nodes {
		ids = append(ids, idIf(r.Has(config.Etcd), leaveStep(r.Name))...)
	}
	return ids
}

func leaveStep(node string) string { return NodeStep(node, distro.Etcd+"/leave") }
