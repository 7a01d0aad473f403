package reconcile

import (
	"context"

	"slipway/internal/artifact"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/record"
)

// Runner carries out the steps of one stage. Each method is one step, and is safe to kill and to run again.
// Package rollout implements it.
type Runner interface {
	StateRunner
	NodeRunner
	APIRunner
	DrainRunner
	RestoreRunner
	MoveRunner
	UpkeepRunner
}

// StateRunner saves the state, and what goes with it.
type StateRunner interface {
	// SaveStage saves the stage's choices.
	SaveStage(ctx context.Context) error
	IssueCertificates(ctx context.Context) error
	FetchArtifacts(ctx context.Context) error
	// CopyState swaps every control plane's copy for the state as it is by then.
	CopyState(ctx context.Context) error
	BackUp(ctx context.Context) error
	UpdateState(ctx context.Context, edit func(*record.State)) error
}

// NodeRunner works on one machine.
type NodeRunner interface {
	// Inspect reads a machine that could not be read for the plan. It fails if that needs what the plan did not show.
	Inspect(ctx context.Context, w *model.Work) error
	Claim(ctx context.Context, w *model.Work) error
	// UpdateLogin finishes the rotations of the login key that a machine has missed.
	UpdateLogin(ctx context.Context, machine string) error
	InstallPackages(ctx context.Context, w *model.Work) error
	// Pull has the node fetch images from their registries.
	Pull(ctx context.Context, w *model.Work, images []artifact.Ref) error
	// Send puts a service's programs beside their destinations.
	Send(ctx context.Context, w *model.Work, service string) error
	// Converge installs a service, restarts it, and returns once it is healthy.
	Converge(ctx context.Context, w *model.Work, service string) error
	AddLearner(ctx context.Context, w *model.Work) error
	// AwaitNode waits until all of a node is healthy, and lifts slipway's cordon.
	AwaitNode(ctx context.Context, w *model.Work) error
}

// APIRunner works through the API.
type APIRunner interface {
	Register(ctx context.Context, w *model.Work, registration kubeobj.Registration) error
	// Admit lets pods onto a worker that joined by itself.
	Admit(ctx context.Context, w *model.Work) error
	CreateJoinToken(ctx context.Context, w *model.Work) error
	RevokeJoinTokens(ctx context.Context, node string) error
	ApplyManifest(ctx context.Context, manifest model.Manifest) error
	PauseReboots(ctx context.Context) error
	AwaitReady(ctx context.Context) error
}

// DrainRunner empties nodes and removes them. It needs no stage, so it is told which control planes to ask.
type DrainRunner interface {
	// Drain evicts a node's pods. peers may be out of service at the same time.
	Drain(ctx context.Context, controlPlanes []string, node string, peers []string) error
	// AwaitWorkloads waits until what was evicted from a node that is back is as ready as it was.
	AwaitWorkloads(ctx context.Context, controlPlanes []string, node string) error
	// AwaitMoved is AwaitWorkloads for a node that is being removed.
	AwaitMoved(ctx context.Context, controlPlanes []string, r *model.Removal) error
	// CheckVolumes fails if the node holds the data of a claim that is not among those given.
	CheckVolumes(ctx context.Context, controlPlanes []string, node string, allowed model.Claims) error
	// Retire marks a node as leaving, and stops its API server.
	Retire(ctx context.Context, r *model.Removal) error
	// LeaveEtcd is Retire for an etcd member, which it also removes. The excused members need not be healthy.
	LeaveEtcd(ctx context.Context, r *model.Removal, excused []string) error
	Uninstall(ctx context.Context, machine string) error
	// Forget deletes a node from the state, and its Node if it has one and there is a control plane to ask.
	Forget(ctx context.Context, controlPlanes []string, r *model.Removal) error
}

// RestoreRunner replaces etcd's data, and cleans up afterwards.
type RestoreRunner interface {
	// BackUpReplaced saves the data that the restore replaces.
	BackUpReplaced(ctx context.Context) error
	// RunProcedure describes the procedure again, with the facts of a machine that has been made since the plan.
	RunProcedure(ctx context.Context, w *model.Work, describe model.Procedure) error
	StopServices(ctx context.Context, w *model.Work, services []*node.Service) error
	DeleteStaleNodes(ctx context.Context) error
	// RestartOwnPods restarts the distribution's workloads, and ends the clean-up.
	RestartOwnPods(ctx context.Context) error
}
