package distro

import (
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// Snapshot describes the etcd snapshot that is being restored.
type Snapshot struct {
	SHA256 string
	Size   int64
	// Revision is the least that the restored data may start from.
	Revision int64
}

// RestoreProcedures put a snapshot in place of etcd's data. Each returns nil for a node or service that has nothing to do.
type RestoreProcedures interface {
	// Prepare brings the snapshot to the node, and disturbs nothing that runs.
	Prepare(c *Cluster, n *Node, snapshot Snapshot) *Procedure
	// ReplaceData runs once the control planes are stopped.
	ReplaceData(c *Cluster, n *Node, snapshot Snapshot) *Procedure
	// BeforeStart is for the first start of a service after ReplaceData.
	BeforeStart(n *Node, s *node.Service) *Hook
	// DataFile is the path of a member's database, which serves in place of a snapshot while the member does not answer.
	DataFile() string
}

// DataLoss is how a plan words the cost of replacing etcd's data.
const DataLoss = "all that was written since the snapshot is undone"

// Procedure is one step's work on a node. Its parts run in the order of the fields.
type Procedure struct {
	// Summary and Change are how a plan shows it.
	Summary string
	Change  plan.Change
	// Disruption, if set, is always shown. If not, a plan shows DataLoss where ReplaceData has data to replace.
	Disruption string

	// Stop names a service, or a part of one, to stop.
	Stop string
	// Tools are sent to the node as for the service node.ToolsFor. They do not stay there.
	Tools []node.Program
	// Receive, if set, gets the snapshot on its standard input.
	Receive  *host.Cmd
	Commands []host.Cmd
}
