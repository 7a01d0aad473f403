// Package distro is the contract between slipway and a Kubernetes distribution.
package distro

import (
	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// Distribution says what runs where, and how the procedures that differ between distributions go.
// It is pure: no clock, disk or network, and nothing of providers.
type Distribution interface {
	Traits() Traits
	// Services returns what the node runs, in the order in which its programs should be sent.
	// Each name in a service's After is that of another service, or part, of this node.
	// Each name in its Needs is one of this package's constants, or that of a service which some node has.
	Services(c *Cluster, n *Node) ([]node.Service, error)
	// Manifests returns the objects that the cluster itself needs. AccessManifest is among them.
	Manifests(c *Cluster) ([]Manifest, error)
	// Joining says how workers join by themselves.
	Joining(c *Cluster) Joining
	// Artifacts names those that a bundle must hold beyond what artifact.Versions lists.
	Artifacts(c *Cluster) []string
	// CheckVersions refuses versions that cannot run together. They may still be empty, or a bare minor.
	CheckVersions(cfg *config.Cluster, versions artifact.Versions) error
	// BeforeRestart returns what must be done before a service that is in use restarts, or nil.
	BeforeRestart(n *Node, s *node.Service) *Hook

	Etcd() EtcdProcedures
	PKI() PKIProcedures
	Restore() RestoreProcedures
	Charts() BundledCharts
}

// Hook is a command that runs once a service's files are in place, and before it starts.
// At most one runs for each start. That of a restore wins over that of a renewal, which wins over that of a restart.
type Hook struct {
	// Change is how a plan shows it.
	Change  plan.Change
	Command host.Cmd
}

// Manifest is a named set of Kubernetes objects.
type Manifest struct {
	Name, Title string
	YAML        []byte
	// Needs names services that must be healthy first, on every node that has them.
	Needs []string
	// After, if set, names another of the distribution's manifests, which must be healthy first.
	After string
	// Watched is set where the distribution makes the objects itself, and the YAML only names them.
	Watched bool
}
