package distro

import (
	"net"
	"strconv"

	"slipway/internal/host"
	"slipway/internal/node"
)

// etcd's ports, which are the same in every distribution.
const (
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
)

// EtcdDataDir holds a member's data, unless the distribution has a DataDir.
const EtcdDataDir = "/var/lib/etcd"

// EtcdPeerURL returns where other members reach the one at that address.
func EtcdPeerURL(address string) string {
	return "https://" + net.JoinHostPort(address, strconv.Itoa(EtcdPeerPort))
}

// InitialCluster is what an etcd member is told while it has no data, as in its --initial-cluster flags.
// It stays as it was then, so that no later change of members restarts this one.
type InitialCluster struct {
	// Members gives the private address of each, this one included, by name.
	Members map[string]string `json:"members"`
	// Joins is set unless they all start together.
	Joins bool `json:"joins,omitempty"`
}

// EtcdProcedures say how members start, join and are upgraded.
type EtcdProcedures interface {
	// JoinsItself reports whether a member adds itself to etcd when it starts. One member then starts a new cluster alone,
	// and a member that is removed must be stopped first, or it would join again.
	JoinsItself() bool
	// SharesRelease reports whether etcd's version is fixed by the Kubernetes release, and moves with it.
	SharesRelease() bool
	// SetDataAside returns the command that lets a stopped member start without its data, which stays on the disk.
	SetDataAside(n *Node) host.Cmd
	// Snapshots says how a member takes the file's scheduled snapshots.
	Snapshots(n *Node) node.SnapshotSchedule
}
