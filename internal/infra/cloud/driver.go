// Package cloud makes machines on any cloud. It decides what should exist, and a Driver speaks to the cloud's API.
package cloud

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"

	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/plan"
)

// Driver is one cloud. Making one contacts nothing and needs no credentials.
//
// Every method and step is safe to kill and to run again. No step's text holds the UID, which is new in each plan
// of a cluster that does not exist yet. Launch and Remove run for many machines at once.
type Driver interface {
	// Traits contacts nothing.
	Traits() Traits
	// Observe reads what exists, once for each plan, and changes nothing. It refuses bad credentials.
	Observe(ctx context.Context) (*Sighting, error)
	// Resolve refuses a type, image, disk or location that cannot be had together. It is called, with shapes
	// that may repeat, only for machines that are still to be made. It need not be safe for concurrent use.
	Resolve(ctx context.Context, shape Shape) (Image, error)
	// Plan returns the steps that make or repair what the machines share, in line with the last observation. It
	// refuses a name that is too long or is a stranger's, and a limit that the design would pass. Launch waits for
	// every step but the load balancer's, whose ID is infra.BalancerStep, and those that follow a machine's step.
	Plan(ctx context.Context, design *Design) (steps []plan.Step, warnings []string, _ error)
	// Launch returns once the machine runs. It makes the server with that user data, or finishes or starts one
	// that exists. It looks before it sends a create again, so a lost reply never leads to a second server.
	Launch(ctx context.Context, m *Machine, userData []byte) (Server, error)
	// Mend says how a machine's Server differs from what Launch would leave, in ways that can be put right in
	// place: labels, firewalls, an unfinished launch. It contacts nothing. The function runs after Plan's steps.
	Mend(m *Machine) ([]plan.Change, func(context.Context) error)
	// Balancer returns the public address or DNS name of the load balancer, once its step has run.
	Balancer(ctx context.Context) (string, error)
	// Remove takes a ControlPlane out of the load balancer, deletes its Server, if any, and returns once that is gone
	// and its name and address are free. It keeps volumes. Only the last observation has come before it.
	Remove(ctx context.Context, m *Machine) error
	// Teardown returns the steps that delete all but the servers, in line with the last observation, and describes
	// what is kept and goes on costing money. Remove runs after infra.BalancerStep and before every other step.
	// A step that a stranger's resource blocks fails soon, and names it.
	Teardown(ctx context.Context) (steps []plan.Step, kept []string, _ error)
	// MachinePrice is a month of the machine, with its disk and its public addresses, before tax.
	MachinePrice(ctx context.Context, shape Shape) (Price, error)
	// BalancerPrice is a month of the load balancer, before tax and traffic.
	BalancerPrice(ctx context.Context) (Price, error)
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

// Traits are the facts of a cloud that need no request.
type Traits struct {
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
	// Detour is set where the private network carries nothing that is bound for the internet. It returns the address
	// that the bastion or a private machine has on a link of their own, which is its last. Gateway is on that link.
	Detour func(address netip.Addr) netip.Prefix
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
	Family host.Family
}

// Design is what should exist.
type Design struct {
	// Machines holds the file's, any that are still on record after leaving it, and Bastion.
	Machines []*Machine
	// Bastion is the way to and from the private machines, if there are any. It forwards and masquerades.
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
	// Firewall is the Name of one of the design's, and Group that of its placement group, or "" for none.
	Firewall, Group string
	ControlPlane    bool
	// Boot is set for a machine that is still to be made.
	Boot Image
	// Token is set during Launch. It is the same for every attempt to make this one server, and for no other.
	Token string
	// Server is what was observed, or nil.
	Server *Server
}

// Balancer passes TCP ports to the private addresses of the control planes that are healthy.
type Balancer struct {
	// Rule is the API's port.
	Rule
	// JoinPorts have the same sources and targets.
	JoinPorts []int
	Targets   []*Machine
}

// Sighting is what Observe found.
type Sighting struct {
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
	// Address is the one on the cluster's network, or for a server of a cluster with the same name on any. Otherwise it is not valid.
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
