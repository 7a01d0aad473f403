// Package infra is the contract between slipway and whatever provides its machines.
package infra

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// Provider makes and removes machines. It knows nothing of what runs on them, and remembers no observation:
// all that it has seen is in the Observation that it returned. It may keep connections open, for reuse.
type Provider interface {
	// Sketch describes the machines from the file and the record, contacting nothing.
	Sketch(Record) *Layout
	// Observe looks at what exists and changes nothing.
	Observe(ctx context.Context, query Query) (Observation, error)
	// Attach returns a Connector for the machines in the saved record, looking at as little as it can.
	Attach(ctx context.Context) (Connector, error)
	// Teardown returns the steps that remove what belongs to this cluster.
	Teardown(ctx context.Context) (*Changes, error)
	// AddToBundle adds what the provider itself needs offline, if anything.
	AddToBundle(ctx context.Context, dir string) error
	// Close ends every connection.
	Close()
}

// Query says what Observe is to take as recorded.
type Query struct {
	// Record need not be the saved one: replace previews a plan from a record that lacks some machines.
	Record Record
	// Keep names nodes that mean their recorded machine, even where the file has given the name to another host.
	Keep []string
}

// Connector reaches machines.
type Connector interface {
	// Conn returns the one connection to a machine, or to Bastion. It dials on first use.
	// It also serves a machine that steps have made since, once its identity is saved.
	Conn(machine string) *host.SSH
}

// Observation is one look at a provider. It never changes, and a later look does not affect it or its steps.
type Observation interface {
	Connector
	// Layout returns a copy that the caller may edit. It contacts nothing.
	Layout() *Layout
	// Plan returns the steps that make the layout real, or refuses. It may read prices and limits.
	// It may be called again, until any of the observation's steps has run.
	Plan(ctx context.Context, inputs Inputs) (*Changes, error)
	// CanMake refuses a machine that could not be made anew.
	CanMake(ctx context.Context, machine string) error
	// Console returns what runs a command as root on a machine when the state, and so the login key, is lost.
	// The command gets no input.
	Console(machine string) func(context.Context, host.Cmd) error
	// Reboot restarts a machine that would not come back from a reboot by itself.
	// For any other it returns errors.ErrUnsupported.
	Reboot(ctx context.Context, machine string) error
}

// Inputs are what a provider's steps need from the rest of the plan.
type Inputs struct {
	// Skip names machines that get no steps in Changes.Steps, because other steps remove them or a later plan sees to them.
	Skip []string
	// Join is called during the run, by the step that makes a machine. It returns the zero value for one that
	// does not join by itself. It may be nil.
	Join func(machine string) JoinConfig
}

// Changes are a provider's part of a plan.
type Changes struct {
	// Steps wait only for each other.
	Steps []plan.Step
	// AccessRepair is zero where the provider does not manage the network path to its machines.
	AccessRepair AccessRepair
	// Price is nil where nothing costs money.
	Price    *plan.Price
	Warnings []string
	// Kept describes what goes on costing money after a teardown.
	Kept []string
}

// AccessRepair is the part of a plan that restores SSH access: firewalls, routes and the bastion.
// It is run by itself, in place of the whole plan, when nodes cannot be read.
type AccessRepair struct {
	// Steps need no login to a node, and wait only for each other.
	Steps []plan.Step
	// Behind names the running machines that may be out of reach until they have run.
	Behind []string
}

// JoinConfig is what a machine needs to join by itself. Unit is among the files.
type JoinConfig struct {
	Files []node.File
	Unit  string
}

// Cluster is what a provider is told.
type Cluster struct {
	Config *config.Cluster
	// UID marks everything that the provider makes. Nothing without it is ever deleted.
	UID   string
	Login ssh.Signer
	// OldLogins are offered after Login, for machines that have missed a rotation of that key.
	OldLogins []ssh.Signer
	// Store is where steps save what they make, and where connections find it.
	Store     Store
	Artifacts artifact.Source
	Log       *slog.Logger
	User      User
	Now       func() time.Time
	// JoinPorts are further TCP ports of the control planes. They are opened and balanced as the API's is.
	JoinPorts []int
	// ImagesDir, if set, is where the nodes' runtime keeps its images, in place of containerd's usual folder.
	ImagesDir string
}

// User is the person who runs slipway. Questions come one at a time, and fail where there is no terminal.
type User interface {
	// TrustHostKey asks whether to accept a host key that is in neither the file, the state nor known_hosts.
	TrustHostKey(ctx context.Context, host, fingerprint string) error
	// Password asks for a secret, without echo.
	Password(ctx context.Context, question string) (string, error)
}

// ErrTaken is in the failure of a step that finds its machine or its name taken by a run with another state.
var ErrTaken = errors.New("another slipway cluster has claimed it since the plan was made")

// MachineStep is the ID of the step after which the machine runs and its identity is recorded.
func MachineStep(machine string) string { return "machine/" + machine }

// Bastion is the name under which a Provider connects to the bastion that it made.
const Bastion = "bastion"

// BalancerStep is the ID of the step after which the load balancer runs.
const BalancerStep = "infra/load-balancer"
