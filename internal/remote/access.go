// Package remote reaches a cluster: its machines, its API servers and its etcd members.
// All that slipway reads from a cluster or does to it goes through Access, so a simulator can stand in for all of it.
package remote

import (
	"context"
	"io"
	"net/http"

	"slipway/internal/etcd"
	"slipway/internal/host"
	"slipway/internal/hostinfo"
)

// Access gives out clients. None of its methods contacts anything: each client dials on first use.
type Access interface {
	Host(machine string) Host
	// API returns a client of the API server on that control plane. It does not depend on the load balancer.
	API(controlPlane string) (API, error)
	// Endpoint returns a client of the API at a host:port, dialled from that machine, or from this computer if from is "".
	Endpoint(address, from string) (API, error)
	Etcd(machine string) (Etcd, error)
	// Route says how the machines are reached from now on.
	Route(Routes)
	// Close ends the connections that Access itself has opened.
	Close()
}

// Routes say how each machine is reached.
type Routes struct {
	// Conn returns the connection to one of the provider's machines.
	Conn func(machine string) *host.SSH
	// SelfJoined holds the workers that no provider knows of, by name.
	SelfJoined map[string]Worker
	// Gateways are the control planes through which those workers are reached.
	Gateways []string
}

// Worker is the address and the host key of a worker that joined by itself.
type Worker struct{ Address, HostKey string }

// Host is one machine, as root.
type Host interface {
	host.Conn
	// Connect logs in, unless it already has.
	Connect(ctx context.Context) error
	// AwaitBoot returns once systemd has finished starting.
	AwaitBoot(ctx context.Context) error
	Facts(ctx context.Context) (hostinfo.Facts, error)
	// Vitals reads what preflight judges, including the free space under the folders.
	Vitals(ctx context.Context, folders ...string) (hostinfo.Vitals, error)
	// Probes returns the client for health probes, which reaches addresses as the machine sees them.
	Probes() *http.Client
	// Shell runs a command line, or a login shell if it is empty, and returns its exit status.
	Shell(ctx context.Context, line string, stdin io.Reader, stdout, stderr io.Writer) (int, error)
}

// Etcd is one etcd member. etcd.Client documents the methods.
type Etcd interface {
	Status(ctx context.Context) (*etcd.Status, error)
	Revision(ctx context.Context) (int64, error)
	Members(ctx context.Context) (etcd.MemberList, error)
	AddLearner(ctx context.Context, peerURL string) error
	Promote(ctx context.Context, id etcd.ID) error
	Remove(ctx context.Context, id etcd.ID) error
	SetPeerURL(ctx context.Context, id etcd.ID, peerURL string) error
	MoveLeader(ctx context.Context, to etcd.ID) error
	Compact(ctx context.Context) error
	Defragment(ctx context.Context) error
	ClearAlarms(ctx context.Context, kind string) error
	KeysWithout(ctx context.Context, folder, prefix string) ([]string, error)
	Snapshot(ctx context.Context, use func(io.Reader) error) error
	LocalSnapshot(ctx context.Context, use func(io.Reader) error) error
}
