package artifact

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Risk is a component whose version is below its security floor, or whose series has ended.
type Risk struct {
	// Component is its name under kubernetes.components, or "kubernetes".
	Component, Version string
	// Floor is set if the version is below it.
	Floor string
	// Ended is the date, if it has passed.
	Ended string
}

// Risks returns those of the resolved versions.
func (v Versions) Risks(now time.Time) []Risk {
	var risks []Risk
	for _, c := range components() {
		risk := riskOf(c.name, *c.version(&v), now)
		if risk.severity() > 0 {
			risks = append(risks, risk)
		}
	}
	return risks
}

func riskOf(component, version string, now time.Time) Risk {
	risk := Risk{Component: component, Version: version}
	if version == "" {
		return risk
	}
	s := seriesOf(component, version)
	if s.floor != "" && Older(version, s.floor) {
		risk.Floor = s.floor
	}
	if Minor(version) == Minor(s.floor) && s.ended(now) {
		risk.Ended = s.ends
	}
	return risk
}

// severity ranks a known flaw above the end of fixes, and is 0 where there is neither.
func (r Risk) severity() int {
	switch {
	case r.Floor != "":
		return 2
	case r.Ended != "":
		return 1
	}
	return 0
}

func (r Risk) String() string {
	var faults []string
	if r.Floor != "" {
		faults = append(faults, "is below the security floor of "+r.Floor)
	}
	if r.Ended != "" {
		faults = append(faults, "reached its end of life on "+r.Ended)
	}
	title := map[string]string{"kubernetes": "Kubernetes", "cni": "CNI", "haproxy": "HAProxy"}[r.Component]
	if title == "" {
		title = r.Component
	}
	return fmt.Sprintf("%s %s %s", title, r.Version, strings.Join(faults, " and "))
}

// Fix returns the safest of the candidates that is newer and safer than the version, or "". Among equals it is the newest.
// Kubernetes and etcd keep their minor, since neither can go back.
func (r Risk) Fix(candidates []string, now time.Time) string {
	keepsMinor := r.Component == "kubernetes" || r.Component == "etcd"
	best := r
	for _, version := range slices.Backward(slices.SortedFunc(slices.Values(candidates), compare)) {
		if compare(version, r.Version) <= 0 || keepsMinor && Minor(version) != Minor(r.Version) {
			continue
		}
		candidate := riskOf(r.Component, version, now)
		if candidate.severity() < best.severity() {
			best = candidate
		}
	}
	if best == r {
		return ""
	}
	return best.Version
}
