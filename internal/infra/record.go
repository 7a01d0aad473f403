package infra

import (
	"context"
	"net/netip"

	"slipway/internal/hostinfo"
)

// Store reads and saves a provider's part of the cluster's state.
type Store interface {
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
	// Bastions holds the host keys of the hosts on the way to the machines, by their known_hosts names.
	Bastions map[string]string `json:"bastions,omitempty"`
	// Cleaned holds the pins of the hosts that replace has taken out and will use again, by their nodes' names.
	Cleaned map[string]Identity `json:"cleaned,omitempty"`

	// The rest is a cloud's.

	Region  string   `json:"region,omitempty"`
	Bastion Identity `json:"bastion,omitzero"`
	// Destroying tells an account that destroy has emptied from the wrong account.
	Destroying bool `json:"destroying,omitempty"`
}

// Identity pins a machine.
type Identity struct {
	ID             string `json:"id,omitempty"`
	HostKey        string `json:"hostKey,omitempty"`
	Address        string `json:"address"`
	PrivateAddress string `json:"privateAddress"`
	// PrivateLink names the interface that has the private address, on a machine that the user listed. It may be empty.
	PrivateLink string `json:"privateLink,omitempty"`
	// Login is set for a machine that the user listed.
	Login Login `json:"login,omitzero"`
	// Server is set for a machine on a cloud.
	Server Server `json:"server,omitzero"`
}

// Server is how a cloud's machine was made.
type Server struct {
	// Slot is its place in the file, as POOL-N. The node may have another name.
	Slot         string          `json:"slot"`
	Type         string          `json:"type"`
	Image        string          `json:"image"`
	Disk         int             `json:"disk,omitempty"`
	Location     string          `json:"location"`
	Private      bool            `json:"private,omitempty"`
	ControlPlane bool            `json:"controlPlane,omitempty"`
	Arch         string          `json:"arch,omitempty"`
	Family       hostinfo.Family `json:"family,omitempty"`
	IPv6         netip.Addr      `json:"ipv6,omitzero"`
	// UserKeys are the user's that may log in, a line each.
	UserKeys string `json:"userKeys,omitempty"`
	// Seed gives the injected host key. It is saved before the server is made, and dropped once that serves its own.
	Seed string `json:"seed,omitempty"`
	// Failed is set if its first boot did. It then holds nothing, and is made anew.
	Failed bool `json:"failed,omitempty"`
}

// Login is what the file said about reaching a host, kept for when the host has left the file.
type Login struct {
	Address string `json:"address"`
	User    string `json:"user,omitempty"`
	Port    int    `json:"port,omitempty"`
	// Key is a path.
	Key string `json:"key,omitempty"`
}
