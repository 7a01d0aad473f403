package model

import (
	"maps"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/record"
)

// Next compares a later stage with what this one will leave.
// A node of the layout that this stage lacks is described to the others, and gets no work itself.
func (t *Transition) Next(stage Stage) (*Transition, error) {
	next := &Snapshot{Spec: t.Spec, Inventory: t.Inventory, Before: t.stateAfter(stage.Layout), Predicted: true}
	next.Draft = newDraft(t.Spec, t.Inventory, stage, next.Before, t.Draft.Nodes)
	next.Draft.promised = map[string]PendingCertificate{}
	maps.Copy(next.Draft.promised, t.Draft.promised)
	maps.Copy(next.Draft.promised, t.PendingCertificates())

	var err error
	for _, described := range next.Draft.Nodes {
		earlier := t.Node(described.Name)
		if earlier == nil {
			continue
		}
		n := &Node{
			Node: described, Status: infra.Running, Seen: node.Expected(earlier.Services),
			UserOwned: earlier.UserOwned, SelfJoined: earlier.SelfJoined, Leaving: stage.IsLeaving(described.Name),
		}
		n.Services, n.Certificates, err = next.Draft.Render(described)
		if err != nil {
			return nil, err
		}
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
