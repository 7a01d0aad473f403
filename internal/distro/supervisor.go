package distro

import (
	"io"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/pki"
)

// Supervisor is a Distribution with one program that runs all of a node's components, as the Parts of one service.
// That program issues their certificates, joins etcd one member at a time, and registers a Node on every machine.
// Its API servers answer no anonymous request.
type Supervisor interface {
	Distribution
	Traits() Traits
	// Charts returns those that it installs by itself, and that slipway or the file may tune.
	Charts(cfg *config.Cluster, release string) []Chart
	// ChooseIngress names the ingress controller for the wanted release. It returns "" if only past.Charts could tell.
	ChooseIngress(cfg *config.Cluster, release string, past IngressHistory) string
	IngressWarnings(c *Cluster) []string
	// AgentToken lets any number of workers join, for good.
	AgentToken(secrets *pki.Secrets) string

	// EndControllers stops a server, and those of its pods that would answer probes for their successors.
	EndControllers(n *Node) host.Cmd
	// Renew has the node's next start issue its certificates again.
	Renew(n *Node) host.Cmd
	// CanRotate says why keys of that kind cannot be rotated, or returns nil.
	CanRotate(kind pki.Kind) error
	Encryption() Encryption

	// Receive keeps a snapshot on the first etcd member, and disturbs nothing.
	Receive(snapshot io.Reader, sha256 string) host.Cmd
	// Clear ends what a stopped server has left running, and sets its data aside.
	Clear() host.Cmd
	// Reset makes the first member's data from the snapshot, once its files are in place.
	Reset(n *Node) host.Cmd
}

// IngressHistory is what is known of the ingress controller that a cluster has.
type IngressHistory struct {
	Recorded string
	// Release is the one that all nodes last ran, or "" for a new cluster.
	Release string
	// Charts names those that the cluster has. It is nil if the cluster was not asked.
	Charts []string
}

// Traits are what sets a Supervisor apart. They are zero for any other distribution.
type Traits struct {
	Edition *artifact.Edition
	// JoinPorts are those of a control plane, beside the API's, that new nodes dial.
	JoinPorts []int
	// RoleValue is that of the labels node-role.kubernetes.io/ROLE.
	RoleValue string
	// DataDir holds its programs, its images and etcd's data.
	DataDir string
	// Patience allows for the images of its pod network and DNS to be pulled.
	Patience time.Duration
}

// Chart is a Helm chart that a distribution installs by itself, through helm-controller.
type Chart struct {
	Name string
	// Preset is the one that would be a second copy of it.
	Preset string
	// Essential is set for the pod network.
	Essential bool
	// Values wire it to the cluster.
	Values map[string]any
	// Retries is set if the release can try a failed upgrade again without uninstalling the chart.
	Retries bool
}
