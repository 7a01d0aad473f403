package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// Any number of workers can be skipped. A control plane or an etcd member can be, as long as the others keep the cluster up
// through the whole plan, and it can safely start again as it is.

// CheckSkipped refuses a stage that cannot go on without the skipped nodes.
func CheckSkipped(t *model.Transition) error {
	inv := t.Inventory
	if err := checkSkippedKubelets(t); err != nil {
		return err
	}
	if len(inv.SkippedWith(config.ControlPlane, config.Etcd)) == 0 {
		return nil
	}
	if err := CheckServesWithout(inv); err != nil {
		return err
	}
	settled := t.Before.Progress().Settled
	if settled.Kubernetes != t.Draft.Versions.Kubernetes || settled.Etcd != t.Draft.Versions.Etcd {
		return refuseUpgradeWithoutServers(inv)
	}
	if len(inv.SkippedWith(config.Etcd)) > 0 && changesMembers(t) {
		return RefuseWithoutServers(inv, "etcd's members cannot change")
	}
	for _, w := range t.Work {
		// A move of members takes the API away in any case, and must not be left half done.
		if restartsMember(t, w) && len(MovedServers(inv)) == 0 {
			return CheckCanRestartMember(inv, w.Name)
		}
	}
	return nil
}

// CheckServesWithout refuses if the nodes that answer have no API server, or no quorum of etcd.
func CheckServesWithout(inv *model.Inventory) error {
	var lack string
	switch skipped := inv.SkippedNames(); {
	case !hasControlPlaneWithout(inv.State, skipped):
		lack = "the cluster has no control plane"
	case spareMembers(inv.State, skipped) < 0:
		lack = "etcd has no quorum"
	default:
		return nil
	}
	servers := inv.SkippedWith(config.ControlPlane, config.Etcd)
	var causes strings.Builder
	for _, name := range servers {
		fmt.Fprintf(&causes, "\n%s: %s", name, fail.Headline(inv.Skipped[name]))
	}
	return fail.Refused.Errorf("%s without %s%s", lack, strings.Join(servers, ", "), causes.String()).
		Then("bring them back, which slipway apply without --skip-unreachable does for a stopped container or server; " +
			"if they are lost, see \"After quorum is lost\" in docs/runbooks/backup.md")
}

// CheckCanRestartMember refuses to restart the node's etcd member if that would cost the quorum only because others are skipped.
func CheckCanRestartMember(inv *model.Inventory, name string) error {
	skipped := inv.SkippedWith(config.Etcd)
	if len(skipped) == 0 || spareMembers(inv.State, skipped) > 0 {
		return nil
	}
	return RefuseWithoutServers(inv, "etcd would lose its quorum while the member on "+name+" restarts, so that cannot be done")
}

// RefuseWithoutServers refuses work that needs the skipped control planes and etcd members.
func RefuseWithoutServers(inv *model.Inventory, what string) error {
	servers := inv.SkippedWith(config.ControlPlane, config.Etcd)
	names := strings.Join(servers, ", ")
	return fail.Refused.Errorf("%s without %s", what, names).
		Then("bring %s back first; or put this edit off, and %s", names, IfGoneForGood(inv, servers))
}

// refuseUpgradeWithoutServers offers to put the upgrade off only while that can be done.
func refuseUpgradeWithoutServers(inv *model.Inventory) error {
	if progress := inv.State.Progress(); progress.Reached.Kubernetes == progress.Settled.Kubernetes {
		return RefuseWithoutServers(inv, "Kubernetes and etcd cannot be upgraded")
	}
	servers := inv.SkippedWith(config.ControlPlane, config.Etcd)
	names := strings.Join(servers, ", ")
	return fail.Refused.Errorf("the upgrade has begun, and cannot be finished without %s", names).
		Then("bring %s back; %s", names, IfGoneForGood(inv, servers))
}

// IfGoneForGood says how to be rid of recorded nodes that will not be back.
func IfGoneForGood(inv *model.Inventory, names []string) string {
	joined := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !inv.IsSelfJoined(name) })
	provided := slices.DeleteFunc(slices.Clone(names), inv.IsSelfJoined)
	var actions []string
	if len(joined) > 0 {
		actions = append(actions, "run kubectl delete node "+strings.Join(joined, " "))
	}
	switch {
	case len(provided) == 0:
	case inv.Provided.UserOwned:
		actions = append(actions, "take it out of the file and run slipway apply --allow-remove "+strings.Join(provided, ","))
	default:
		actions = append(actions, "run slipway replace "+strings.Join(provided, " "))
	}
	return "if it is gone for good, " + strings.Join(actions, ", and ")
}

// CanSkip reports whether the cluster stays up without the nodes.
func CanSkip(st *record.State, names []string) bool {
	return hasControlPlaneWithout(st, names) && spareMembers(st, names) >= 0
}

func hasControlPlaneWithout(st *record.State, names []string) bool {
	controlPlanes := st.With(config.ControlPlane)
	return len(controlPlanes) == 0 || slices.ContainsFunc(controlPlanes, func(name string) bool { return !slices.Contains(names, name) })
}

// spareMembers returns how many more members etcd could lose without the nodes. It is negative if there is no quorum.
func spareMembers(st *record.State, without []string) int {
	// Before etcd has first started, all its members count.
	voters := slices.DeleteFunc(st.With(config.Etcd), func(name string) bool { return st.HoldsData() && !st.Nodes[name].HoldsData })
	if len(voters) == 0 {
		return 0
	}
	left := slices.DeleteFunc(slices.Clone(voters), func(name string) bool { return slices.Contains(without, name) })
	majority := len(voters)/2 + 1
	return len(left) - majority
}

func changesMembers(t *model.Transition) bool {
	isMember := func(r *model.Removal) bool { return r.Has(config.Etcd) }
	joins := slices.ContainsFunc(t.Nodes, t.JoinsEtcd)
	return joins || slices.ContainsFunc(slices.Concat(t.Stage.RemoveFirst.Nodes, t.Stage.RemoveDead.Nodes), isMember)
}

// restartsMember reports whether the stage stops a healthy etcd member on the node, for its own sake or for another service's.
func restartsMember(t *model.Transition, w *model.Work) bool {
	stopped := slices.Concat(t.StopFirst(w, distro.Kubelet), t.StopFirst(w, distro.RuntimeService))
	isMember := func(s *node.Service) bool { return s.Is(distro.Etcd) }
	return w.Has(config.Etcd) && (w.InUse(distro.Etcd) || slices.ContainsFunc(stopped, isMember))
}

// checkSkippedKubelets refuses an upgrade after which a skipped node's kubelet would be too old to start against the API servers.
func checkSkippedKubelets(t *model.Transition) error {
	wanted := t.Draft.Versions.Kubernetes
	for _, name := range t.Inventory.SkippedNames() {
		runs := t.MissedBy(name).Versions.Kubernetes
		if runs != "" && len(artifact.MinorsAfter(runs, wanted)) > kubeletSkew {
			const text = "a kubelet may be at most %d minor versions behind Kubernetes %s, and %s last ran %s"
			return fail.Refused.Errorf(text, kubeletSkew, wanted, name, runs).
				Then("put this upgrade off, bring %s back and run slipway apply; %s", name, IfGoneForGood(t.Inventory, []string{name}))
		}
	}
	return nil
}

// SkipWarnings names each skipped node, and why it is skipped.
func SkipWarnings(inv *model.Inventory, afterwards string) (warnings []string) {
	for _, name := range inv.SkippedNames() {
		warnings = append(warnings, fmt.Sprintf("%s is left out (%s); once it is back, %s", name, fail.Headline(inv.Skipped[name]), afterwards))
	}
	controlPlanes := len(inv.State.With(config.ControlPlane))
	if skipped := len(inv.SkippedWith(config.ControlPlane)); skipped > 0 && controlPlanes-skipped == 1 {
		warnings = append(warnings, "only one control plane answers, so the API is away whenever its API server restarts")
	}
	return warnings
}

// CutOffWarnings names the skipped nodes that still run pods, and that a rotation of that kind is about to harm.
func CutOffWarnings(inv *model.Inventory, kind pki.Kind) (warnings []string) {
	effects := map[pki.Kind]string{pki.CAs: "it loses the cluster", pki.ServiceAccount: "its pods may lose the API"}
	for _, name := range inv.SkippedNames() {
		if effects[kind] != "" && kubeobj.NodeReady(inv.APINodes[name]) == nil {
			const text = "the Node of %s is still Ready, and %s until it is brought up to date; run kubectl drain %s first"
			warnings = append(warnings, fmt.Sprintf(text, name, effects[kind], name))
		}
	}
	return warnings
}

// Owed describes what a node has missed. now is the cluster's versions.
func Owed(n record.Node, now artifact.Versions) (owed []string) {
	missed := n.Missed
	if missed.Settings {
		owed = append(owed, "changes to the cluster file or the other nodes")
	}
	switch {
	case missed.Versions == artifact.Versions{}:
	case missed.Versions.Kubernetes != now.Kubernetes:
		owed = append(owed, fmt.Sprintf("the upgrade from Kubernetes %s to %s", missed.Versions.Kubernetes, now.Kubernetes))
	default:
		owed = append(owed, "an upgrade of components")
	}
	if missed.Renewal {
		owed = append(owed, "new certificates")
	}
	if missed.CAs {
		owed = append(owed, "the new CAs")
	}
	if missed.ServiceAccountKey {
		owed = append(owed, "tokens from the new service account key")
	}
	if !n.OldLogin.IsZero() {
		owed = append(owed, "the new SSH login key in place of the old")
	}
	return owed
}
