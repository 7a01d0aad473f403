// Package infra is the contract between slipway and whatever provides its machines.
package infra

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/node"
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
	// Conn returns the one connection to a machine of the last observed layout. It dials on first use.
	Conn(machine string) *host.SSH
	// Attach lets Conn serve the machines on record, looking at as little as it can.
	Attach(ctx context.Context) error
	// Close ends every connection.
	Close()
	// Remove returns the steps that delete one machine of the last observed layout, if the provider made it.
	// The caller drops the machine's Identity afterwards.
	Remove(machine string) []plan.Step
	// Teardown returns the steps that remove what belongs to this cluster.
	Teardown(ctx context.Context) ([]plan.Step, error)
}

// Bundler is a Provider that needs something of its own in an offline bundle.
type Bundler interface {
	AddToBundle(ctx context.Context, dir string) error
}

// Rebooter is a Provider whose machines do not come back from a reboot by themselves.
type Rebooter interface {
	Reboot(ctx context.Context, machine string) error
}

// Recaller is a Provider whose file can give a node's name to another machine while the recorded one still runs.
type Recaller interface {
	// Recall takes the name to mean the recorded machine again, looks for that where it was, and returns the layout.
	Recall(ctx context.Context, machine string) *Layout
}

// Console is a Provider whose machines take only a key that is in the state, and that has another way onto them.
type Console interface {
	// Console returns what runs a command as root on a machine of the last observed layout. The command gets no input.
	Console(machine string) func(context.Context, host.Cmd) error
}

// Booter is a Provider whose machines start from user data.
type Booter interface {
	// CanMake refuses a machine of the last observed layout that could not be made anew.
	CanMake(ctx context.Context, machine string) error
	// Invite must come before the step that makes a machine which joins by itself.
	Invite(machine string, invitation Invitation)
	// UserData returns what the machine would boot with, its host key masked. It contacts nothing.
	UserData(machine string, invitation Invitation) ([]byte, error)
}

// Reopener is a Provider that makes the way to its machines: firewalls, routes and a bastion.
type Reopener interface {
	// Reopening returns those of the last Plan's steps that need no login to a node, and the running
	// machines that may be out of reach until they have run.
	Reopening() (steps []plan.Step, behind []string)
}

// Invitation is what a machine needs to join by itself. Unit is among the files.
type Invitation struct {
	Files []node.File
	Unit  string
}

// Biller is a Provider whose machines cost money.
type Biller interface {
	// Statement goes with the last Plan or Teardown.
	Statement() Statement
}

// Statement is what a plan means for the user's account.
type Statement struct {
	Price    *plan.Price
	Warnings []string
	// Kept describes what goes on costing money after a teardown.
	Kept []string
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
	User      User
	Now       func() time.Time
	// JoinPorts are further TCP ports of the control planes. They are opened and balanced as the API's is.
	JoinPorts []int
	// ImagesDir, if set, is where the nodes' runtime keeps its images, in place of containerd's usual folder.
	ImagesDir string
}

// User is the person who runs slipway. Questions come one at a time, and fail where there is no terminal.
type User interface {
	// TrustHostKey asks whether to accept a host key that nothing vouches for.
	TrustHostKey(ctx context.Context, host, fingerprint string) error
	// Password asks for a secret, without echo.
	Password(ctx context.Context, question string) (string, error)
}

// Layout is the machines as they are, or will be once the provider's steps have run.
type Layout struct {
	// Nodes are the file's, in its order, each with a name of its own.
	Nodes []config.Node
	// Machines also holds those that are recorded and have left the file.
	Machines map[string]Machine
	// Balancer is zero where the provider has none.
	Balancer Balancer
	// Borrowed is set where the machines outlast the cluster, so that what slipway put on them must be taken off.
	Borrowed bool
	// Fenced is set where the provider's firewall decides what is open from outside. It may keep the nodes from the API's outside addresses.
	Fenced bool
}

// Has reports whether the layout has a node of that name.
func (l *Layout) Has(name string) bool {
	return slices.ContainsFunc(l.Nodes, func(n config.Node) bool { return n.Name == name })
}

// Balancer holds the host:port of the API's load balancer, as nodes and as the user reach it.
type Balancer struct {
	Inside  string `json:"inside"`
	Outside string `json:"outside"`
}

// Host is the outside address without its port, or "".
func (b Balancer) Host() string {
	name, _, _ := net.SplitHostPort(b.Outside)
	return name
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
	// Unusable is a machine that cannot be reached or told apart from another. It may hold anything.
	Unusable Status = "unusable"
)

// Machine is one node's computer.
type Machine struct {
	Status                  Status
	Address, PrivateAddress string
	// PublicAddress is one that a cloud gives out, or plan.Unknown until it has. Nothing on the machine depends on it
	// but the API's certificate.
	PublicAddress string
	// Outdated says how the machine differs from the file, where only a replacement can change that.
	Outdated string
	// Trouble says why the machine is Unusable, and what to do.
	Trouble error
	// Hidden is set where the machine is reached only through another.
	Hidden bool
	// Facts are set by an Observe that has read them anyway.
	Facts *host.Facts
	// Expected stands in for the facts until the machine can be asked.
	Expected host.Facts
}

// ErrTaken is in the failure of a step that finds its machine or its name taken by a run with another state.
var ErrTaken = errors.New("another slipway cluster has claimed it since the plan was made")

// MachineStep is the ID of the step after which the machine runs and its identity is recorded.
func MachineStep(machine string) string { return "machine/" + machine }

// Bastion is the name under which a Provider connects to the bastion that it made.
const Bastion = "bastion"

// BalancerStep is the ID of the step after which the load balancer runs.
const BalancerStep = "infra/load-balancer"
