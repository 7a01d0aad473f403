package report

import (
	"slices"

	"slipway/internal/fail"
	"slipway/internal/lifecycle"
)

// moveProblem returns the problem of a node whose new private address the cluster does not use yet, and nil for any other.
// explainsRest is set if a move would explain the failure of the node's services: its own, or that of a control plane or an etcd member.
func (d *diagnosis) moveProblem(r *nodeReport) (explainsRest bool, problem error) {
	inv := d.snapshot.Inventory
	if !slices.Contains(inv.Moved(), r.Name) {
		return len(lifecycle.MovedServers(inv)) > 0, nil
	}
	if refusal := lifecycle.CheckMoves(d.env.Spec, inv); refusal != nil {
		return true, refusal
	}
	const text = "its private address has changed (%s -> %s), and the cluster has not been moved there"
	return true, fail.Unhealthy.Errorf(text, inv.Move(r.Name).PrivateAddress, r.node.PrivateAddress).Then(runApply)
}
