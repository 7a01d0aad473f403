//go:build e2e

package harness

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"
)

//go:embed snapshot.sh
var snapshotScript string

// Snapshot holds the state of each of a host's files, mounts, links, routes, nftables tables and running units.
// A file's key is its path; the others' start with "mount ", "link ", "route ", "nft " or "unit ".
type Snapshot map[string]string

// Snapshot reads the host. A file that was written again counts as changed, whatever it holds.
func (h *Host) Snapshot(t testing.TB) Snapshot {
	t.Helper()
	s := Snapshot{}
	for line := range strings.Lines(h.Sh(t, snapshotScript)) {
		name, state, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		s[name] = state
	}
	return s
}

// Changes lists what a later snapshot has gained (+), lost (-) or changed (~), except under the ignored prefixes.
func (s Snapshot) Changes(later Snapshot, ignored ...string) []string {
	var changes []string
	for name, state := range later {
		if before, existed := s[name]; !existed {
			changes = append(changes, "+ "+name)
		} else if before != state {
			changes = append(changes, fmt.Sprintf("~ %s: %s, now %s", name, before, state))
		}
	}
	for name := range s {
		if _, remains := later[name]; !remains {
			changes = append(changes, "- "+name)
		}
	}
	slices.Sort(changes)
	return slices.DeleteFunc(changes, func(change string) bool {
		return slices.ContainsFunc(ignored, func(prefix string) bool { return strings.HasPrefix(change[len("+ "):], prefix) })
	})
}

// ExpectUnchanged fails the test unless the host is as it was, except under the ignored prefixes.
func (h *Host) ExpectUnchanged(t testing.TB, before Snapshot, ignored ...string) {
	t.Helper()
	if changes := before.Changes(h.Snapshot(t), ignored...); len(changes) > 0 {
		t.Errorf("%s has %d changes:\n%s", h.Name, len(changes), strings.Join(changes[:min(len(changes), 60)], "\n"))
	}
}
