package cloud

import (
	"maps"
	"slices"
	"strings"

	"slipway/internal/hostinfo"
	"slipway/internal/plan"
)

// The labels by which slipway knows its own.
const (
	UIDLabel     = "slipway/uid"
	ClusterLabel = "slipway/cluster"
	SlotLabel    = "slipway/slot"
)

// Name is what the cloud calls one of the cluster's resources, such as a slot's server.
func (a Account) Name(part string) string { return a.Config.Name + "-" + part }

// Labels returns the user's with slipway's own.
func (a Account) Labels(users map[string]string) map[string]string {
	labels := map[string]string{UIDLabel: a.UID, ClusterLabel: a.Config.Name}
	maps.Copy(labels, users)
	return labels
}

// LabelChanges lists the wanted labels that are missing or differ. Others are left alone, since controllers
// and billing tools add their own.
func LabelChanges(subject string, have, want map[string]string) (changes []plan.Change) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if value, set := have[key]; !set || value != want[key] {
			changes = append(changes, plan.Change{Action: plan.Update, Subject: subject, Detail: "set " + key + "=" + want[key]})
		}
	}
	return changes
}

// FamilyOf guesses the OS family from an image's name or description.
func FamilyOf(text string) hostinfo.Family {
	for _, known := range []struct {
		word   string
		family hostinfo.Family
	}{
		{"flatcar", hostinfo.Flatcar},
		{"debian", hostinfo.Debian}, {"ubuntu", hostinfo.Debian},
		{"rocky", hostinfo.RHEL}, {"alma", hostinfo.RHEL}, {"centos", hostinfo.RHEL}, {"rhel", hostinfo.RHEL},
	} {
		if strings.Contains(strings.ToLower(text), known.word) {
			return known.family
		}
	}
	return ""
}
