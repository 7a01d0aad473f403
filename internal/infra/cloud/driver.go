// Package cloud makes machines on any cloud. It decides what should exist, and a Driver speaks to the cloud's API.
package cloud

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"

	"slipway/internal/config"
	"slipway/internal/hostinfo"
	"slipway/internal/plan"
)

// Driver is one cloud. Making one contacts nothing and needs no credentials.
// It keeps its API client, rate limits and caches, but nothing that it has observed.
type Driver interface {
	// Properties contacts nothing.
	Properties() Properties
	// Observe reads what exists and changes nothing. It refuses bad credentials.
	Observe(ctx context.Context) (Snapshot, error)
	// Resolve refuses a type, image, disk or location that cannot be had together. It is called, with shapes
	// that may repeat, only for machines that are still to be made. It need not be safe for concurrent use.
	Resolve(ctx context.Context, shape Shape) (Image, error)
	// MachinePrice is a month of the machine, with its disk and its public addresses, before tax.
	MachinePrice(ctx context.Context, shape Shape) (Price, error)
}

// Snapshot is the account as one Observe found it, and the operations that start from there.
// A later Observe does not affect it.
//
// Every method and step is safe to kill and to run again. No step's text holds the UID, which is new in each plan
// of a cluster that does not exist yet. Launch and Remove run for many machines at once.
type Snapshot interface {
	// Properties are the Driver's, corrected by what was observed, such as the gateway of an existing network.
	Properties() Properties
	// Inventory contacts nothing.
	Inventory() *Inventory
	// Plan returns the steps that make or repair what the machines share. It refuses a name that is too long or
	// belongs to something that is not the cluster's, and a limit that the cluster would pass.
	Plan(ctx context.Context, desired *Desired) (*SharedSteps, error)
	// Launch returns once the machine runs. It makes the server with that user data, or finishes or starts one
	// that exists. It looks before it sends a create again, so a lost reply never leads to a second server.
	Launch(ctx context.Context, m *Machine, userData []byte) (Server, error)
	// Update says how a machine's Server differs from what Launch would leave, in ways that can be put right in
	// place: labels, firewalls, an unfinished launch. It contacts nothing, and is called before Plan.
	// The function that it returns runs after the Prerequisites.
	Update(m *Machine) ([]plan.Change, func(context.Context) error)
	// BalancerAddress returns the public address or DNS name of the load balancer, once its step has run.
	BalancerAddress(ctx context.Context) (string, error)
	// BalancerPrice is a month of the load balancer, before tax and traffic.
	BalancerPrice(ctx context.Context) (Price, error)
	// Remove takes a ControlPlane out of the load balancer, deletes its Server, if any, and returns once that is gone
	// and its name and address are free. It keeps volumes. It must work whether or not Plan was called.
	Remove(ctx context.Context, m *Machine) error
	// Teardown returns the steps that delete all but the servers.
	// A step that someone else's resource blocks fails soon, and names it.
	Teardown(ctx context.Context) (*TeardownSteps, error)
}

// SharedSteps make or repair what the machines share, grouped by when they run. A group is empty if it has nothing to do.
// A step's After may name only steps that exist: others among these, and those in a Machine's ReadyAfter.
type SharedSteps struct {
	// Prerequisites, such as the network and the firewalls, wait only for each other. Every machine waits for them.
	Prerequisites []plan.Step
	// Egress sends the private machines' traffic through the bastion, where that needs the bastion to run first.
	// Private machines wait for it.
	Egress []plan.Step
	// Balancer is at most one step, with the ID infra.BalancerStep. No machine waits for it.
	Balancer []plan.Step
	// Targets add machines to the load balancer, where that needs them to run first. They are made to wait for Balancer.
	Targets  []plan.Step
	Warnings []string
}

// TeardownSteps delete all of a cluster but its servers. A step's After may name only others among them.
type TeardownSteps struct {
	// Balancer runs before the servers are deleted. It is at most one step, with the ID infra.BalancerStep.
	Balancer []plan.Step
	// Rest runs after the servers are deleted.
	Rest []plan.Step
	// Kept describes what stays and goes on costing money.
	Kept []string
}

// Account is what a Driver is told.
type Account struct {
	Config *config.Cluster
	// UID marks everything that the driver makes. Nothing without it is ever changed or deleted.
	UID string
	// LoginKey is slipway's own public key, as in authorized_keys.
	LoginKey string
	// JoinPorts are those that a Balancer would have, for a driver that must know them to observe.
	JoinPorts []int
	// HTTP bounds each request. The driver bounds its retries and paces its polls.
	HTTP *http.Client
	Log  *slog.Logger
}

// Properties are the facts of a cloud that need no request.
type Properties struct {
	// GroupSize is the most machines that a spread placement group holds.
	GroupSize int
	// MTU is that of the private network.
	MTU int
	// Range returns the subnet of machines in that location. Its first four and last eight addresses are left to
	// the cloud and the driver.
	Range func(location string, private bool) netip.Prefix
	// NodeName is set where the cloud's controller needs nodes to have certain names.
	NodeName func(address netip.Addr) string
	// Gateway is set where a private machine must be told its default route.
	Gateway func(bastion netip.Addr) netip.Addr
	// EgressLink is set where the private network carries nothing that is bound for the internet, so that the bastion
	// and the private machines share a second link, each as its last interface. It returns a machine's address on that link.
	// Gateway is on it too.
	EgressLink func(address netip.Addr) netip.Prefix
	// Resolvers are set where a private machine is given none.
	Resolvers []netip.Addr
}

// Shape is all about a machine that only a replacement can change.
type Shape struct {
	Type string
	// Image is one of config's short names, or else the cloud's own ID or name.
	Image string
	// Disk is in GB, and 0 for the cloud's default.
	Disk     int
	Location string
	// Private is set for a machine with no public address.
	Private bool
}

// Image is what a machine boots.
type Image struct {
	ID string
	// Arch is the type's and the image's, as Go names it.
	Arch string
	// Family is empty where the image does not say. Flatcar is given Ignition, and all else cloud-config.
	Family hostinfo.Family
}

// Desired is what should exist.
type Desired struct {
	// Machines holds the file's, any that are still on record after leaving it, and Bastion.
	Machines []*Machine
	// Bastion relays SSH to the private machines, if there are any, and masquerades their traffic to the internet.
	Bastion *Machine
	// Firewalls hold what is open from outside. The driver adds what the private network and the load balancer
	// need. A firewall or a placement group that is no longer listed stays until destroy.
	Firewalls []Firewall
	// Balancer is nil where there is none.
	Balancer *Balancer
	// UserKeys are the user's, as in authorized_keys. The user data installs them too.
	UserKeys []string
}

// Machine is a server as it should be.
type Machine struct {
	// Slot is POOL-N or "bastion". The server's name is the cluster's, a hyphen and this.
	Slot string
	// Node is the name that Kubernetes and the plan know it by.
	Node string
	Shape
	Address netip.Addr
	// Firewall is the Name of one of the desired firewalls, and Group that of its placement group, or "" for none.
	Firewall, Group string
	ControlPlane    bool
	// Boot is set for a machine that is still to be made.
	Boot Image
	// Token is set during Launch. It is the same for every attempt to make this one server, and for no other.
	Token string
	// Server is what was observed, or nil.
	Server *Server
	// ReadyAfter is set during Plan. It holds the ID of the step that makes, starts or updates the machine, if there is one.
	ReadyAfter []string
}

// WillExist reports, during Plan, whether the machine has a server or a step that makes one.
func (m *Machine) WillExist() bool { return m.Server != nil || len(m.ReadyAfter) > 0 }

// Balancer passes TCP ports to the private addresses of the control planes that are healthy.
type Balancer struct {
	// Rule is the API's port.
	Rule
	// JoinPorts have the same sources and targets.
	JoinPorts []int
	Targets   []*Machine
}

// Inventory is what Observe found.
type Inventory struct {
	// Servers holds every one that has the cluster's UID or name among its labels, has a name that starts with the
	// cluster's and a hyphen, or is on its network. It leaves out those that are gone or going.
	Servers []Server
	// Taken holds the network's addresses that are held by something other than a server.
	Taken []netip.Addr
	// Balancer is the public address or DNS name of the cluster's own, or "".
	Balancer string
}

// Server is a machine as the cloud reports it.
type Server struct {
	ID, Name string
	// UID, Cluster and Slot are what its labels say. Where a label cannot hold a long value, the driver puts back
	// the cluster's name or the slot from the server's name.
	UID, Cluster, Slot string
	Type, Location     string
	// Address is the one on the cluster's network, or for a server of a cluster with the same name on any.
	// Otherwise it is not valid.
	Address    netip.Addr
	IPv4, IPv6 netip.Addr
	// Running is set once Launch would have nothing to wait for.
	Running bool
}

// Price is an amount for a month.
type Price struct {
	Amount float64
	// Currency is a code, such as EUR.
	Currency string
}
