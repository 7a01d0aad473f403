// Package infra is the contract between slipway and whatever provides its machines.
package infra

import (
	"context"
	"log/slog"
	"net/netip"

	"golang.org/x/crypto/ssh"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/plan"
)

// Provider makes and removes machines. It knows nothing of what runs on them.
type Provider interface {
	// Sketch describes the machines from the file and the record alone, contacting nothing.
	Sketch() *Layout
	// Observe looks at what exists and changes nothing.
	Observe(ctx context.Context) (*Layout, error)
	// Plan returns the steps that make the last observed layout real, or refuses.
	Plan(ctx context.Context) ([]plan.Step, error)
	// Locate says how to log in to a machine, having made sure that it runs.
	Locate(ctx context.Context, machine string) (host.Target, error)
	// Teardown returns the steps that remove what belongs to this cluster.
	Teardown(ctx context.Context) ([]plan.Step, error)
}

// Bundler is a Provider that needs something of its own in an offline bundle.
type Bundler interface {
	AddToBundle(ctx context.Context, dir string) error
}

// Cluster is what a provider is told.
type Cluster struct {
	Config *config.Cluster
	// UID marks everything that the provider makes. Nothing without it is ever deleted.
	UID       string
	Login     ssh.Signer
	Ledger    Ledger
	Artifacts artifact.Source
	Log       *slog.Logger
}

// Layout is the machines as they are, or will be once the provider's steps have run.
type Layout struct {
	Machines map[string]Machine
	Balancer Balancer
}

// Balancer holds the host:port of the API's load balancer, as nodes and as the user reach it.
type Balancer struct {
	Inside  string `json:"inside"`
	Outside string `json:"outside"`
}

// Status is the state of a machine.
type Status string

// The states.
const (
	Absent  Status = "absent"
	Stopped Status = "stopped"
	// Unpinned is a machine that runs but whose host key is not recorded yet.
	Unpinned Status = "unpinned"
	Running  Status = "running"
)

// Machine is one node's computer.
type Machine struct {
	Status                  Status
	Address, PrivateAddress string
	// Expected stands in for the facts until the machine can be asked.
	Expected host.Facts
}

// MachineStep is the ID of the step after which the machine runs and can be located.
func MachineStep(machine string) string { return "machine/" + machine }

// BalancerStep is the ID of the step after which the load balancer runs.
const BalancerStep = "infra/load-balancer"

// Ledger is a provider's part of the cluster's state.
type Ledger interface {
	Read() Record
	// Write has saved the change by the time it returns.
	Write(ctx context.Context, change func(*Record)) error
}

// Record is what a provider cannot find out again, or must not choose again.
type Record struct {
	Engine   string              `json:"engine,omitempty"`
	Network  netip.Prefix        `json:"network,omitzero"`
	Balancer Balancer            `json:"balancer,omitzero"`
	Machines map[string]Identity `json:"machines,omitempty"`
}

// Identity pins a machine.
type Identity struct {
	ID             string `json:"id,omitempty"`
	HostKey        string `json:"hostKey,omitempty"`
	Address        string `json:"address"`
	PrivateAddress string `json:"privateAddress"`
}
