package model

import (
	"cmp"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// A skipped node does not answer, and the command goes on without it. It stays in the draft, so the other nodes keep
// their routes to it. It is not in the snapshot, so it gets no step and nothing waits for it.

// IsSkipped reports whether the command goes on without the node.
func (inv *Inventory) IsSkipped(name string) bool { return inv.Skipped[name] != nil }

// SkippedNames lists the skipped nodes, sorted.
func (inv *Inventory) SkippedNames() []string { return slices.Sorted(maps.Keys(inv.Skipped)) }

// SkippedWith lists the skipped nodes that have any of the roles, sorted.
func (inv *Inventory) SkippedWith(roles ...config.Role) []string {
	return slices.DeleteFunc(inv.SkippedNames(), func(name string) bool {
		return !slices.ContainsFunc(roles, inv.State.Nodes[name].Has)
	})
}

// MissedBy returns all that a skipped node will have missed once the stage has run.
func (t *Transition) MissedBy(name string) record.Missed {
	missed := t.Before.Nodes[name].Missed
	if !t.Before.HoldsData() {
		return missed
	}
	if !slices.Equal(t.Before.Applied, t.Spec.Config.Text) || t.changesNodes() || len(t.moved) > 0 {
		missed.Settings = true
	}
	if settled := t.Before.Progress().Settled; settled != t.Draft.Versions {
		missed.Versions = cmp.Or(missed.Versions, settled)
	}
	if t.Stage.Renewal != "" {
		missed.Renewal = true
	}
	if rotation := t.Draft.Secrets.Rotation; rotation != nil {
		missed.CAs = missed.CAs || rotation.Kind == pki.CAs
		missed.ServiceAccountKey = missed.ServiceAccountKey || rotation.Kind == pki.ServiceAccount
	}
	return missed
}

// changesNodes reports whether the stage's nodes are others than the recorded ones.
func (t *Transition) changesNodes() bool {
	var names []string
	for _, n := range t.Draft.Nodes {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return !slices.Equal(names, t.Before.NodeNames())
}

// CatchingUp lists the stage's nodes that earlier runs left out.
func (s *Snapshot) CatchingUp() []string {
	var names []string
	for _, n := range s.Staying() {
		if s.Before.Nodes[n.Name].Missed != (record.Missed{}) {
			names = append(names, n.Name)
		}
	}
	return names
}

// missedRenewal is the reason to issue the certificates of a node that certs renew left out.
const missedRenewal = "it missed a renewal"

// catchUpRestart returns why the node's kubelet must restart even if none of its files changes, or "".
func (t *Transition) catchUpRestart(n *Node) string {
	missed := t.Before.Nodes[n.Name].Missed
	switch {
	case missed.ServiceAccountKey:
		return "to fetch new tokens for its pods"
	case missed.Renewal && t.Spec.Distro.PKI().IssuesCertificates():
		return missedRenewal
	}
	return ""
}
