package report

import (
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
)

// noteOwed reports what each node has missed while it was skipped. It is called once the nodes' problems are noted.
// For a node that is back and does not work, this is the likely cause, so it goes before the others.
func (s *Status) noteOwed(snapshot *model.Snapshot) {
	st := snapshot.Before
	for i := range s.Nodes {
		n := &s.Nodes[i]
		if !st.Nodes[n.Name].IsBehind() {
			continue
		}
		n.Owed = lifecycle.Owed(st.Nodes[n.Name], st.Versions)
		owed := "was left out, and is owed " + strings.Join(n.Owed, "; ")
		firstProblem := slices.IndexFunc(s.Causes, func(p Problem) bool { return p.Subject == n.Name })
		isBack := snapshot.Node(n.Name) != nil && snapshot.Node(n.Name).Seen != nil
		if !isBack || firstProblem < 0 {
			s.warn(n.Name + " " + owed + ". The next `slipway apply` that reaches it brings it up to date")
			continue
		}
		cause := newProblem(n.Name, fail.Unhealthy.Errorf("it %s", owed).Then(runApply))
		s.Causes = slices.Insert(s.Causes, firstProblem, cause)
	}
}
