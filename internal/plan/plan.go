// Package plan holds a graph of steps and runs it. What is printed and what is run are the same value.
package plan

import "context"

// Action says what a change does to its subject.
type Action string

// The actions, as they appear in JSON.
const (
	Create  Action = "create"
	Update  Action = "update"
	Delete  Action = "delete"
	Start   Action = "start"
	Restart Action = "restart"
	Stop    Action = "stop"
	Drain   Action = "drain"
	Revoke  Action = "revoke"
	// Verify is for a subject that cannot be seen yet: it is checked during the run, and repaired if it differs.
	Verify Action = "verify"
)

// Actions lists them all.
func Actions() []Action {
	return []Action{Create, Update, Delete, Start, Restart, Stop, Drain, Revoke, Verify}
}

// Unknown stands in for a value that exists only once earlier steps have run.
const Unknown = "(known after apply)"

// Change is one thing that a step does. It never holds a secret.
type Change struct {
	Action  Action `json:"action"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
	// Diff is a unified diff without file headers.
	Diff string `json:"diff,omitempty"`
	// Basis identifies content that is not shown, so that a saved plan notices when it changes.
	Basis string `json:"-"`
}

// Phase says what kind of work a step does. Planners order steps by it.
type Phase int

const (
	// Changing steps alter what runs on a node or what the API holds. A step that names no phase is taken for one.
	Changing Phase = iota
	// Saving steps write the state, or its copies, before anything is made from it.
	Saving
	// Provisioning steps are a provider's: machines, networks and load balancers.
	Provisioning
	// Preparing steps read a machine or put things on it, and disturb nothing that runs.
	Preparing
	// Stopping steps take the control plane down for a restore.
	Stopping
	// Verifying steps follow the changes, and check or record their outcome.
	Verifying
)

// Step is one unit of work. Run must be safe to kill and to run again.
type Step struct {
	// ID is stable from run to run, such as "node/cp-2/etcd".
	ID string `json:"id"`
	// Node is the machine that the step works on; empty for the cluster as a whole.
	Node string `json:"node,omitempty"`
	// Stage is set in a plan that takes the cluster through several shapes. Each starts once the one before has ended.
	Stage   string `json:"stage,omitempty"`
	Summary string `json:"summary"`
	Phase   Phase  `json:"-"`
	// After lists the steps that must finish first. Each must be in the plan.
	After   []string `json:"after,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Disruption says what users of the cluster may notice; empty for nothing.
	Disruption string `json:"disruption,omitempty"`
	// Effect is the step's part in the plan's summary. Many have none.
	Effect Effect `json:"-"`
	// Plumbing marks a step that only serves others, and gives a reviewer nothing to decide. It is printed only with -v.
	Plumbing bool `json:"-"`
	// Itemised is set where each change is printed even if the step only adds and checks.
	Itemised bool `json:"-"`
	// Next is the advice given when Run fails with an error that has none of its own.
	Next string                      `json:"-"`
	Run  func(context.Context) error `json:"-"`
}

// Plan is every step that a run takes, in reading order. Only After decides what runs before what.
type Plan struct {
	Cluster string
	// Headline says what the command does as a whole, where the effects of its steps would not.
	Headline string
	Versions []VersionChange
	Steps    []Step
	Warnings []string
	// Removes names the nodes and objects that the plan deletes, with their data.
	Removes []string
	// Takeovers are those of them that the plan does not delete, but takes from whoever installed them.
	Takeovers []string
	// Groups gives some of those a second name, by which they can be allowed together.
	Groups map[string]string
	// Notes, if set, returns what the steps that have run have to tell the user.
	Notes func() []string
	// Price is nil where nothing costs money.
	Price *Price
	// Kept describes what the plan leaves behind that goes on costing money.
	Kept []string
	// Basis identifies the file and the state that the plan was made from.
	Basis   string
	Purpose Purpose
	// Partial is set if part of the file is left for another run.
	Partial bool
}

// Purpose sets apart the plans that treat the state in a way of their own.
type Purpose int

const (
	// Ordinary plans change the cluster, under a new revision of the state.
	Ordinary Purpose = iota
	// CopyState plans only bring the control planes' copies of the state up to date.
	CopyState
	// Restore plans go back to older data on purpose, and save nothing until etcd has accepted the snapshot.
	Restore
	// Destroy plans end by deleting the state.
	Destroy
)

// Price is a month of the cluster, before tax and traffic. An amount that could not be had is nil.
type Price struct {
	Currency string   `json:"currency"`
	Now      *float64 `json:"now"`
	After    *float64 `json:"after"`
}
