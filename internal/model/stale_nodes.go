package model

import (
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
)

// IsStale reports whether a restore's clean-up deletes the Node: it has no machine,
// or has a pod range that is no longer its own and cannot be edited.
func (t *Transition) IsStale(live *kubeobj.Node) bool {
	n := t.Node(live.Name)
	if n == nil || !n.RunsPods() {
		return t.hasNoMachine(live)
	}
	if t.Spec.Traits.RegistersNodes && n.Pool.JoinsItself() && n.Status == infra.Absent {
		// The Node's old machine chose its own password, which goes with the Node.
		return true
	}
	return n.PodRange.IsValid() && live.Spec.PodCIDR != "" && live.Spec.PodCIDR != n.PodRange.String()
}

// hasNoMachine decides for a Node that is not among the stage's nodes.
func (t *Transition) hasNoMachine(live *kubeobj.Node) bool {
	restore := t.Stage.Restore
	switch {
	case restore != nil && !restore.InPlace:
		return true
	case !kubeobj.Registered(live): // it joined by itself and was never adopted, so it may well be alive
		return false
	case restore != nil:
		return true
	}
	// A recorded node is being removed, in good order, by other steps.
	return !t.Before.HasNode(live.Name)
}
