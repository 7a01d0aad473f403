package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// This file has what the user is told of skipped nodes.

// OfferSkip returns a clause that ends the advice on nodes which do not answer, and offers --skip-unreachable.
// It is "" if the cluster would not stay up without them and those that are skipped already.
func OfferSkip(inv *model.Inventory, names []string) string {
	without := append(inv.SkippedNames(), names...)
	if !hasControlPlaneWithout(inv.State, without) || spareMembers(inv.State, without) < 0 {
		return ""
	}
	return "; or pass --skip-unreachable to go on without " + strings.Join(names, ", ")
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

// SkipWarnings names each skipped node, and why it is skipped. afterwards says what to do once it is back.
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
