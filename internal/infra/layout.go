package infra

import (
	"maps"
	"net"
	"slices"

	"slipway/internal/config"
	"slipway/internal/hostinfo"
	"slipway/internal/plan"
)

// Layout is the machines as they are, or will be once the provider's steps have run.
type Layout struct {
	// Nodes are the file's, in its order, each with a name of its own.
	Nodes []config.Node
	// Machines also holds those that are recorded and have left the file.
	Machines map[string]Machine
	// Balancer is zero where the provider has none.
	Balancer Balancer
	// UserOwned is set where the machines outlast the cluster, so that what slipway put on them must be taken off.
	UserOwned bool
	// HasFirewall is set where the provider's firewall decides what is open from outside.
	// It may keep the nodes from the API's outside addresses.
	HasFirewall bool
	// KnownImage is set where slipway builds the machines' image itself, so what a new machine holds is known.
	KnownImage bool
	// UserData returns what the machine would boot with, its host key masked. It contacts nothing.
	// It is nil where machines do not boot from user data.
	UserData func(machine string, join JoinConfig) ([]byte, error)
}

// Clone returns a copy with its own Nodes and Machines.
func (l *Layout) Clone() *Layout {
	clone := *l
	clone.Nodes = slices.Clone(l.Nodes)
	clone.Machines = maps.Clone(l.Machines)
	return &clone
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
	// BehindBastion is set where the machine is reached only through another.
	BehindBastion bool
	// Facts are set by an Observe that has read them anyway.
	Facts *hostinfo.Facts
	// Expected stands in for the facts until the machine can be asked.
	Expected hostinfo.Facts
	// Removal holds the steps that delete the machine, if the provider made it. They wait only for each other.
	// The caller drops the machine's Identity afterwards. A Sketch has none.
	Removal []plan.Step
	// Successor describes the machine that would replace this one. It is zero in a Sketch.
	Successor Successor
}

// Successor is what is known of a machine's replacement before the old machine has gone.
type Successor struct {
	// Arch is set where the file asks for another type or image.
	Arch string
	// Pin is set where it is the same host of the user's, which has just shown its recorded key.
	Pin Identity
}
