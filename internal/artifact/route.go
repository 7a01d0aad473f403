package artifact

import (
	"fmt"
	"strings"
)

// Older reports whether a comes before b. A bare minor is older than no release of its own.
func Older(a, b string) bool {
	if isBareMinor(a) {
		b = Minor(b)
	}
	return compare(a, b) < 0
}

// MinorsAfter lists the minors that follow from's, up to and including to's. It is empty across major versions.
func MinorsAfter(from, to string) []string {
	parse := func(version string) (major, minor int) {
		// What is no version stays 0.0.
		_, _ = fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d", &major, &minor)
		return major, minor
	}
	major, minor := parse(from)
	toMajor, toMinor := parse(to)
	var minors []string
	for minor++; major == toMajor && minor <= toMinor; minor++ {
		minors = append(minors, fmt.Sprintf("%d.%d", major, minor))
	}
	return minors
}

// EtcdWaypoint returns the oldest release that every member must run on the way between two versions,
// or "" if they can move at once.
func EtcdWaypoint(from, to string) string {
	required := map[string]string{"3.6": "3.5.32", "3.7": "3.6.11"}[Minor(to)]
	if required == "" || Minor(required) != Minor(from) || !Older(from, required) {
		return ""
	}
	return required
}
