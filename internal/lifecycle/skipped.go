package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/node"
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

func hasControlPlaneWithout(st *record.State, names []string) bool {
	controlPlanes := st.With(config.ControlPlane)
	return len(controlPlanes) == 0 || slices.ContainsFunc(controlPlanes, func(name string) bool { return !slices.Contains(names, name) })
}

// spareMembers returns how many more members etcd could lose without the nodes. It is negative if there is no quorum.
func spareMembers(st *record.State, without []string) int {
	voters := st.EtcdVoters()
	if !st.HoldsData() {
		// Before etcd has first started, all its members count.
		voters = st.With(config.Etcd)
	}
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
		if refusal := refuseOldKubelet(name, runs, wanted); refusal != nil {
			return refusal.Then("put this upgrade off, bring %s back and run slipway apply; %s", name, IfGoneForGood(t.Inventory, []string{name}))
		}
	}
	return nil
}
