package record

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/artifact"
)

// These methods follow work that may take several runs.

// Upgrade is set from when a running cluster's versions change until the cluster is ready on them.
type Upgrade struct {
	// Settled is what every node last ran.
	Settled artifact.Versions `json:"settled"`
	// Reached holds the Kubernetes and etcd that an API server and a member have been healthy on, and may have written data for.
	Reached artifact.Versions `json:"reached"`
}

// Upgrading reports whether an upgrade is unfinished.
func (s *State) Upgrading() bool { return s.Upgrade != Upgrade{} }

// Progress returns the unfinished upgrade. Without one, both of its fields are the cluster's versions.
func (s *State) Progress() Upgrade {
	return cmp.Or(s.Upgrade, Upgrade{Settled: s.Versions, Reached: s.Versions})
}

// DataVersions returns the versions that wrote the cluster's data. An upgrade that failed at its first node has written none.
func (s *State) DataVersions() artifact.Versions {
	progress := s.Progress()
	versions := s.Versions
	if progress.Reached.Kubernetes != versions.Kubernetes {
		versions = progress.Settled
		versions.Kubernetes = progress.Reached.Kubernetes
	}
	versions.Etcd = progress.Reached.Etcd
	return versions
}

// SetVersions makes the versions the ones that nodes are brought to. In a running cluster, that begins an upgrade.
func (s *State) SetVersions(versions artifact.Versions) {
	if s.HoldsData() && versions != s.Versions {
		s.Upgrade = s.Progress()
	}
	s.Versions = versions
}

// AwaitsReady reports whether the cluster has not been seen ready since an upgrade, a replacement or a new node.
func (s *State) AwaitsReady() bool { return s.Upgrading() || s.Returning != "" || s.Growing }

// MarkReady ends what AwaitsReady reports.
func (s *State) MarkReady() {
	if s.Returning != "" {
		s.EndCommand(ReplaceCommand(s.ReturningNodes()))
	}
	s.Upgrade = Upgrade{}
	s.Returning = ""
	s.Growing = false
}

// ReturningNodes lists the nodes that an unfinished replacement has recorded anew.
func (s *State) ReturningNodes() []string { return strings.Fields(s.Returning) }

// SetReturningNodes sets what ReturningNodes lists.
func (s *State) SetReturningNodes(names []string) { s.Returning = joinSorted(names) }

func joinSorted(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " ")
}

// EndedCommand is the last save of a command that would do all its work again if repeated, such as "replace cp-1".
type EndedCommand struct {
	Command string `json:"command"`
	Serial  uint64 `json:"serial"`
}

// ReplaceCommand is the name under which a replacement of the nodes is recorded.
func ReplaceCommand(names []string) string { return "replace " + joinSorted(names) }

// EndCommand is part of the command's last save.
func (s *State) EndCommand(command string) { s.Ended = EndedCommand{command, s.Serial + 1} }

// JustEnded reports whether the last save was the one that ended the command.
func (s *State) JustEnded(command string) bool { return s.Ended == EndedCommand{command, s.Serial} }
