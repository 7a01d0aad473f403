package artifact

import (
	"fmt"
	"slices"
	"strings"
)

// advisedContainerd lists, oldest first, where each series that containerd recommends for a Kubernetes minor starts.
func advisedContainerd(minor string) []string {
	return map[string][]string{
		"1.31": {"1.6.34", "1.7.20", "2.0.0"},
		"1.32": {"1.6.36", "1.7.24", "2.0.1"},
		"1.33": {"1.6.36", "1.7.24", "2.0.4", "2.1.0"},
		"1.34": {"1.6.39", "1.7.28", "2.0.6", "2.1.3"},
		"1.35": {"1.7.28", "2.1.5", "2.2.0"},
		"1.36": {"2.2.0", "2.3.0"},
		"1.37": {"2.3.0"},
	}[minor]
}

// Warnings describes the pairings in resolved versions that are outside upstream's advice.
func (v Versions) Warnings() []string {
	if v.OfEdition() {
		return nil
	}
	var warnings []string
	minor := Minor(v.Kubernetes)
	if nearest := Minor(rowFor(v.Kubernetes).Kubernetes); nearest != minor {
		warnings = append(warnings, fmt.Sprintf(
			"Kubernetes %s is not a minor that this slipway knows; its components default to those of %s", v.Kubernetes, nearest))
	}
	if advised := advisedContainerd(minor); advised != nil && !follows(v.Containerd, advised) {
		warnings = append(warnings, fmt.Sprintf(
			"containerd %s is older than upstream advises for Kubernetes %s (%s+)", v.Containerd, minor, strings.Join(advised, "+, ")))
	}
	return warnings
}

// follows reports whether version is in an advised series and recent enough for it, or newer than them all.
func follows(version string, advised []string) bool {
	return compare(version, advised[len(advised)-1]) >= 0 || slices.ContainsFunc(advised, func(first string) bool {
		return Minor(first) == Minor(version) && compare(version, first) >= 0
	})
}
