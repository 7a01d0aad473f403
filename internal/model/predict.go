package model

import (
	"cmp"
	"maps"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/record"
)

// Next compares a later stage with what this one will leave.
// A node of the layout that this stage lacks gets no work itself. One of the file's is taken to have joined meanwhile,
// and any other is only described to the rest.
func (t *Transition) Next(stage Stage) (*Transition, error) {
	next := &Snapshot{Spec: t.Spec, Inventory: t.Inventory, Before: t.stateAfter(stage.Layout), Predicted: true}
	next.Draft = newDraft(t.Spec, t.Inventory, stage, next.Before, t.Draft.Nodes)
	assignInitialClusters(next.Draft.With(config.Etcd), next.Before, t.Spec.Distro.Etcd().JoinsItself())
	next.Draft.promised = map[string]PendingCertificate{}
	maps.Copy(next.Draft.promised, t.Draft.promised)
	maps.Copy(next.Draft.promised, t.PendingCertificates())

	var err error
	for _, described := range next.Draft.Nodes {
		if t.Node(described.Name) == nil && !t.Inventory.Provided.Has(described.Name) {
			continue
		}
		if t.Inventory.IsSkipped(described.Name) {
			continue
		}
		n := &Node{Node: described, Status: infra.Running, Leaving: stage.IsLeaving(described.Name)}
		n.Services, n.Certificates, err = next.Draft.Render(described)
		if err != nil {
			return nil, err
		}
		earlier := cmp.Or(t.Node(described.Name), n)
		n.Seen = node.Expected(earlier.Services)
		n.UserOwned = earlier.UserOwned
		n.SelfJoined = earlier.SelfJoined
		next.Nodes = append(next.Nodes, n)
	}
	next.Manifests, err = next.Draft.Manifests(&next.Draft.Cluster)
	if err != nil {
		return nil, err
	}
	return Compare(next, stage, t), nil
}

// stateAfter predicts the state once the stage has run, and the nodes that the next layout lacks are removed.
func (t *Transition) stateAfter(next *infra.Layout) *record.State {
	st := t.Before.Clone()
	t.Record(st)
	st.MarkReady()
	for _, name := range t.CatchingUp() {
		st.MarkCaughtUp(name)
	}
	for name, n := range st.Nodes {
		if !next.Has(name) {
			st.Forget(name)
		} else if n.Has(config.Etcd) {
			n.HoldsData = true
			st.Nodes[name] = n
		}
	}
	return st
}
