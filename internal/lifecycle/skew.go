package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/record"
)

// kubeletSkew is how many minors a kubelet may be behind the API servers.
const kubeletSkew = 3

// movesToNewMinor reports whether a running cluster's API servers are still to reach the wanted minor.
func movesToNewMinor(st *record.State, wanted string) bool {
	return st.HoldsData() && artifact.Minor(st.Progress().Reached.Kubernetes) != artifact.Minor(wanted)
}

// checkSkew refuses an upgrade to a new minor that would leave a kubelet newer than an API server, or too far behind one.
func checkSkew(spec *model.Spec, inv *model.Inventory, layout *infra.Layout, wanted string) error {
	st := inv.State
	if !movesToNewMinor(st, wanted) {
		return nil
	}
	const separately = "apply the two edits one after the other"
	var controlPlanes []string
	for _, n := range layout.Nodes {
		needsMachine := !st.HasNode(n.Name) || layout.Machines[n.Name].Status == infra.Absent
		// Such API servers move only in the rolling update, which comes after all else.
		if needsMachine && spec.Traits.UpgradesInOnePiece {
			const text = "%s cannot be made in the apply that moves Kubernetes to %s, since it would be newer than the API servers"
			return fail.Refused.Errorf(text, n.Name, wanted).Then(separately)
		}
		if n.Has(config.ControlPlane) {
			controlPlanes = append(controlPlanes, n.Name)
		}
	}
	slices.Sort(controlPlanes)
	if !slices.Equal(controlPlanes, st.With(config.ControlPlane)) {
		const text = "control planes cannot come or go in the apply that moves Kubernetes to %s, " +
			"since a kubelet would be newer than an API server"
		return fail.Refused.Errorf(text, wanted).Then(separately)
	}
	return cmp.Or(checkReturningKubelets(inv, layout, wanted), checkUnmanagedKubelets(inv, wanted))
}

// checkReturningKubelets covers the nodes that have missed upgrades and are back. They catch up only after the API servers have moved.
func checkReturningKubelets(inv *model.Inventory, layout *infra.Layout, wanted string) error {
	for _, n := range layout.Nodes {
		runs := inv.State.Nodes[n.Name].Missed.Versions.Kubernetes
		isBack := !inv.IsSkipped(n.Name) && layout.Machines[n.Name].Status != infra.Absent
		if refusal := refuseOldKubelet(n.Name, runs, wanted); isBack && refusal != nil {
			return refusal.Then("put this upgrade off, and run slipway apply, which brings %s up to date", n.Name)
		}
	}
	return nil
}

// refuseOldKubelet returns a refusal if the version that a node last ran is too far behind the wanted one, and otherwise nil.
// runs is "" for a node that has missed no upgrade.
func refuseOldKubelet(name, runs, wanted string) *fail.Error {
	if runs == "" || len(artifact.MinorsAfter(runs, wanted)) <= kubeletSkew {
		return nil
	}
	const text = "a kubelet may be at most %d minor versions behind Kubernetes %s, and %s last ran %s"
	return fail.Refused.Errorf(text, kubeletSkew, wanted, name, runs)
}

func checkUnmanagedKubelets(inv *model.Inventory, wanted string) error {
	var old []string
	for _, name := range slices.Sorted(maps.Keys(inv.APINodes)) {
		version := inv.APINodes[name].Status.NodeInfo.KubeletVersion
		if !inv.State.HasNode(name) && len(artifact.MinorsAfter(version, wanted)) > kubeletSkew {
			old = append(old, name+" runs "+version)
		}
	}
	if len(old) == 0 {
		return nil
	}
	const text = "a kubelet may be at most %d minor versions behind Kubernetes %s, and %s"
	return fail.Refused.Errorf(text, kubeletSkew, wanted, strings.Join(old, ", ")).
		Then("upgrade or delete those nodes yourself, since slipway does not manage them")
}

func skewWarnings(inv *model.Inventory, wanted string) []string {
	if inv.APINodes != nil || !movesToNewMinor(inv.State, wanted) {
		return nil
	}
	return []string{"the API does not answer, so the kubelets that slipway does not manage are not checked for skew"}
}
