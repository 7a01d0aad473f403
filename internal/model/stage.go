package model

import (
	"io"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// Stage is one shape that the cluster is brought to. Most plans have one.
// A change that must reach every node before the next may begin has several.
type Stage struct {
	// Name goes before the IDs of the stage's steps. It must be set for all but the first.
	Name     string
	Layout   *infra.Layout
	Versions artifact.Versions
	// Leaving names the layout's nodes that are removed later. They get only routes to the nodes that take their pods.
	Leaving []string
	// Patch changes the state before any node is touched.
	Patch record.Patch
	// Restarts gives a reason, by service, to restart it on every node even if nothing of it changes.
	Restarts map[string]string
	// Renewal, in a first stage, is a reason to issue every certificate again.
	Renewal string
	// Restore is set where etcd's data is replaced, so that what the API holds now says nothing.
	Restore *Restore

	// BacksUp is set where the stage begins with a backup.
	BacksUp bool
	// RemoveFirst are working nodes that leave, one at a time, before the stage's own steps.
	RemoveFirst Removals
	// RemoveDead are nodes that are dead or half removed. They leave while the stage runs.
	RemoveDead Removals
	// FinishesDrains is set where the stage ends by waiting for any workloads that earlier runs evicted.
	FinishesDrains bool
	// Partial is set where more of the same command follows the plan, so that the state must not call it finished.
	Partial bool

	// OpeningSteps returns steps to finish before the stage's own, and ClosingSteps steps to start after them. Either may be nil.
	OpeningSteps, ClosingSteps func(*Transition) []plan.Step
}

// Restore is what a stage needs to bring the cluster up on a snapshot of etcd.
type Restore struct {
	Snapshot distro.Snapshot
	// ReadSnapshot is for the run. It calls use with the snapshot's content.
	ReadSnapshot func(use func(io.Reader) error) error
	// InPlace is set if the cluster had a state. Otherwise no Node of the snapshot can have its machine.
	InPlace bool
	// NewestMember is the node whose etcd has the latest data, which is backed up first. It is empty if none answers.
	NewestMember string
	// Replaced is the state that goes with that data.
	Replaced *record.State
	// Abandoned are the recorded nodes that the file lacks, which would otherwise go on serving the old data.
	Abandoned []*Removal
	// APIOnly ends the plan once the API servers are up. It is for a twin whose workloads must not start.
	APIOnly bool
}

// Procedure has the signature of the methods of distro.RestoreProcedures, so that a step can be given either.
type Procedure func(*distro.Cluster, *distro.Node, distro.Snapshot) *distro.Procedure

// RestoredData is the reason for which services restart after a restore.
const RestoredData = "for the restored data"

// IsLeaving reports whether the node is among Leaving.
func (s Stage) IsLeaving(name string) bool { return slices.Contains(s.Leaving, name) }

// Patched returns a copy of the state with the stage's patch.
func (s Stage) Patched(st *record.State) *record.State {
	patched := st.Clone()
	s.Patch.Apply(patched)
	return patched
}
