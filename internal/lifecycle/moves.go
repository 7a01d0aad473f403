package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/model"
)

// CheckMoves refuses a new private address that the node cannot be moved to.
func CheckMoves(spec *model.Spec, inv *model.Inventory) error {
	layout, network := inv.Layout(spec), spec.Config.Network
	for _, name := range inv.Moved() {
		address := layout.Machines[name].PrivateAddress
		if !isNodeAddress(address, network) {
			const text = "%s cannot move to %s, which is within network.pods (%s) or network.services (%s)"
			return fail.Refused.Errorf(text, name, address, network.Pods, network.Services).
				Then("give its host an address outside those, since they cannot change")
		}
		for _, other := range layout.Nodes {
			if other.Name != name && layout.Machines[other.Name].PrivateAddress == address {
				return fail.Refused.Errorf("%s cannot move to %s, which is the private address of %s", name, address, other.Name).
					Then("give each host an address of its own; if %s has moved too, start it and put its new address in the file; if it is gone, take it out", other.Name)
			}
		}
	}
	return checkServersCanMove(spec, inv)
}

// checkServersCanMove refuses to move the servers of a distribution that keeps etcd's member list itself.
// Such a server does not start at an address that the list lacks.
func checkServersCanMove(spec *model.Spec, inv *model.Inventory) error {
	servers := MovedServers(inv)
	if len(servers) == 0 || !spec.Distro.Etcd().JoinsItself() {
		return nil
	}
	refusal := fail.Refused.Errorf("under %s a server cannot change its private address: %s",
		spec.Config.Kubernetes.Distribution, describeMoves(inv, servers))
	stays := func(name string) bool { return !slices.Contains(servers, name) }
	if slices.ContainsFunc(inv.State.With(config.ControlPlane), stays) && !inv.MovesBreakQuorum() {
		return refusal.Then("bring the old address back, or run slipway replace %s", strings.Join(servers, " "))
	}
	return refusal.Then("bring the old address back, or run slipway backup --out moved.backup, and then slipway restore moved.backup")
}

// MovedServers lists the control planes and etcd members whose private addresses change.
func MovedServers(inv *model.Inventory) []string {
	return slices.DeleteFunc(inv.Moved(), func(name string) bool {
		recorded := inv.State.Nodes[name]
		return !recorded.Has(config.ControlPlane) && !recorded.Has(config.Etcd)
	})
}

// RequireMoved refuses while any of the nodes has a new private address that apply has not finished moving it to.
func RequireMoved(inv *model.Inventory, names []string) error {
	pending := slices.DeleteFunc(inv.Moved(), func(name string) bool { return !slices.Contains(names, name) })
	if len(pending) == 0 {
		return nil
	}
	return fail.Refused.Errorf("the cluster does not use a new private address yet: %s", describeMoves(inv, pending)).
		Then("run slipway apply first")
}

func describeMoves(inv *model.Inventory, names []string) string {
	var moves []string
	for _, name := range names {
		moves = append(moves, fmt.Sprintf("%s (%s -> %s)", name, inv.Move(name).PrivateAddress, inv.Provided.Machines[name].PrivateAddress))
	}
	return strings.Join(moves, ", ")
}

// afterMoves adds the stages that a change of private addresses needs. The first stage moves the nodes.
//
// Versions wait for a later stage, since an upgrade's backup and drains need a cluster that works.
// And if etcd's certificates have to name the old addresses for a while, a later stage takes those out again.
func afterMoves(stages []model.Stage, inv *model.Inventory) []model.Stage {
	first, st := stages[0], inv.State
	next := model.Stage{Name: "moved", Layout: first.Layout, Versions: first.Versions, Leaving: first.Leaving, Partial: first.Partial}
	switch {
	case len(inv.Moved()) == 0 || !st.HoldsData():
		return stages
	case first.Versions != st.Versions:
		next.BacksUp = first.BacksUp
		first.BacksUp = false
		first.Versions = st.Versions
	case !inv.RedirectsEtcdPeers() || len(stages) > 1:
		return stages
	}
	return slices.Concat([]model.Stage{first, next}, stages[1:])
}

// KubeconfigAdvice says what a control plane's new address means for the API's users, or returns "" if none has one.
func KubeconfigAdvice(spec *model.Spec, inv *model.Inventory) string {
	controlPlanes := inv.State.With(config.ControlPlane)
	moved := slices.DeleteFunc(slices.Clone(controlPlanes), func(name string) bool { return !inv.Move(name).Any() })
	if len(moved) == 0 {
		return ""
	}
	if endpoint := spec.OwnEndpoint(); endpoint != "" {
		const text = "kubernetes.api.endpoint (%s) must lead to the new address of %s; kubeconfigs that name it stay valid"
		return fmt.Sprintf(text, endpoint, strings.Join(moved, ", "))
	}
	// Kubeconfigs name the first control plane.
	first := controlPlanes[0]
	now := inv.Provided.Machines[first].Address
	if was := cmp.Or(inv.Move(first).Address, now); was != now {
		const text = "kubeconfigs that name %s no longer reach the API, which is at %s; make each again with slipway kubeconfig"
		return fmt.Sprintf(text, spec.APIAt(was), spec.APIAt(now))
	}
	return ""
}
