package record

import (
	"crypto/rand"
	"slices"
	"strings"

	"slipway/internal/node"
)

// history returns the last save of each run that this state descends from, oldest first.
// All that was saved before revisions were recorded counts as one run, with no ID.
func (s *State) history() []node.Revision {
	if len(s.Revisions) == 0 {
		return []node.Revision{{Serial: s.Serial}}
	}
	return s.Revisions
}

// Revision identifies the state's own last save.
func (s *State) Revision() node.Revision {
	history := s.history()
	return history[len(history)-1]
}

// advance counts a save by the run with that ID.
func (s *State) advance(run string) {
	ancestors := slices.Clone(s.history())
	if s.Revision().ID == run {
		ancestors = ancestors[:len(ancestors)-1]
	}
	s.Serial++
	s.Revisions = append(ancestors, node.Revision{ID: run, Serial: s.Serial})
}

// DescendsFrom reports whether the revision is this state's or an earlier one of it.
// A serial number alone could not tell, since a stale state's own saves raise it too.
func (s *State) DescendsFrom(other node.Revision) bool {
	return other.Serial == 0 || slices.ContainsFunc(s.history(), func(own node.Revision) bool {
		return own.ID == other.ID && own.Serial >= other.Serial
	})
}

// KnowsRun reports whether the state descends from any save of that run.
func (s *State) KnowsRun(id string) bool {
	return slices.ContainsFunc(s.history(), func(own node.Revision) bool { return own.ID == id })
}

// Overrule makes another history's revision count as an earlier one of this state, which gets a new revision.
func (s *State) Overrule(other node.Revision) {
	s.Revisions = append(slices.Clone(s.history()), other)
	s.Serial = max(s.Serial, other.Serial)
	s.advance(newRunID())
}

func newRunID() string { return strings.ToLower(rand.Text()[:16]) }
