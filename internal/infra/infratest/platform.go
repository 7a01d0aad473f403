// Package infratest is the conformance suite of every provider that makes machines. It knows nothing of any one.
package infratest

import (
	"context"
	"testing"

	"slipway/internal/infra"
)

// Platform is where a provider makes its machines: a cloud's account, or a container engine.
// Machines go by their names there, which are the cluster's, a hyphen and the slot.
type Platform interface {
	Provider(infra.Cluster) infra.Provider
	// Inventory lists all that has been made and not deleted, sorted, each as a kind, a space and a name.
	Inventory() []string
	// Machines returns the ID of each machine that runs, by its name.
	Machines() map[string]string
	// Intercept has the function, which may be nil, decide the fate of each later call, one at a time.
	Intercept(func(Call) Fate)

	StopMachine(name string)
	DeleteMachine(name string)
	// AddForeignMachine makes a machine that belongs to no cluster.
	AddForeignMachine(name string)
}

// Call is one use of the platform's API.
type Call struct {
	// Operation holds nothing that differs from one run to the next.
	Operation string
	// Step is the ID of the step that made the call, if that is known.
	Step    string
	Changes bool
	// Repeat is set for a poll after the first, where real time decides how many there are.
	Repeat bool
}

// Fate is what becomes of a call.
type Fate int

// The fates.
const (
	Served Fate = iota
	// Failed is an error, with nothing done.
	Failed
	// Lost is an error, with the work done.
	Lost
)

// Subject is a provider under test.
type Subject struct {
	// Begin runs the test with a cluster that does not exist yet, at an empty platform. Its file has no pools.
	Begin func(t *testing.T, test func(*Cluster))
	// Pools are those of the create whose every call meets a fault.
	Pools []Pool
	// Fewer, if set, are what Pools are scaled down to, with a fault at every change.
	Fewer []Pool
	// Stride is how many faults there are for each one that is tried. 0 tries all.
	Stride int
	// Lags is set where a change is refused until what it names is known everywhere, so that its attempts vary in number.
	Lags bool
}

type stepKey struct{}

// StepOf returns the ID of the step that the context belongs to, or "".
func StepOf(ctx context.Context) string {
	id, _ := ctx.Value(stepKey{}).(string)
	return id
}
