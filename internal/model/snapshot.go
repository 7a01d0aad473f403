package model

import (
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/preflight"
	"slipway/internal/record"
)

// Snapshot is every node of a stage, as it is before that stage.
type Snapshot struct {
	Spec      *Spec
	Inventory *Inventory
	// Before is the state that the stage starts from.
	Before    *record.State
	Draft     *Draft
	Nodes     []*Node
	Manifests []Manifest
	// Predicted is set for a later stage, whose snapshot is what the stage before it will leave.
	Predicted bool

	// API is nil if it does not answer, and in a prediction.
	API *API
	// Etcd is empty in a prediction, and where a restore or expired certificates make the members' answers moot.
	Etcd EtcdMembers
	// StoreChanges are the changes to where the state is kept, and to who can read it.
	StoreChanges []plan.Change
}

// API is what the API server reports of the objects that a stage manages.
type API struct {
	Nodes map[string]*kubeobj.Node
	// Drift holds the changes that each manifest needs, by its name.
	Drift  map[string][]plan.Change
	Tokens []kubeobj.Token
	// KuredChanges make kured follow updates.rebootsPaused. KuredWarning says why it may not.
	KuredChanges []plan.Change
	KuredWarning string
	// UnfinishedDrains is set if an earlier run evicted workloads, and may not have seen them ready again.
	UnfinishedDrains bool
}

// Node is what a node should run, and what it was seen to run.
type Node struct {
	*distro.Node
	Status infra.Status
	// UserOwned is set where the machine outlasts the cluster.
	UserOwned  bool
	SelfJoined bool
	// Leaving is set for a node that is removed later.
	Leaving bool

	Services []node.Service
	// Certificates are those that must be issued for the services.
	Certificates map[string]PendingCertificate

	// Seen is what the machine holds, or nil if it was not read. Trouble says why a machine could not be read.
	Seen    *node.Observed
	Trouble error
	// Vitals are read, and Dials tried, only on a machine that is not a node yet.
	Vitals *hostinfo.Vitals
	Dials  []preflight.Dial
	// HoldsCA is set for a machine that slipway has not claimed, and that is in the cluster by its own doing.
	HoldsCA bool
	// Crashing holds the failure of each service that keeps exiting.
	Crashing map[string]error
	// Answers holds the services that were probed, and are healthy.
	Answers map[string]bool
}

// Unread reports whether the machine exists but could not be read for the plan, since it is stopped or not pinned yet.
func (n *Node) Unread() bool { return n.Status == infra.Stopped || n.Status == infra.Unpinned }

// IsWorkerOnly reports whether the node is neither a control plane nor an etcd member.
func (n *Node) IsWorkerOnly() bool { return !n.Has(config.ControlPlane) && !n.Has(config.Etcd) }

// Service returns the service of that name, or the one that has a part of that name. It is nil if the node has neither.
func (n *Node) Service(name string) *node.Service {
	i := slices.IndexFunc(n.Services, func(s node.Service) bool { return s.Is(name) })
	if i < 0 {
		return nil
	}
	return &n.Services[i]
}

// ServiceName returns the name of the service that has the part. For any other name, it returns that.
func (n *Node) ServiceName(part string) string {
	if s := n.Service(part); s != nil {
		return s.Name
	}
	return part
}

// ServicesWhere returns the node's services that match.
func (n *Node) ServicesWhere(matches func(*node.Service) bool) []*node.Service {
	var found []*node.Service
	for i := range n.Services {
		if s := &n.Services[i]; matches(s) {
			found = append(found, s)
		}
	}
	return found
}

// ExaminesVitals reports whether preflight must read the machine's vitals, which it does if the machine is not a node yet.
func (n *Node) ExaminesVitals(seen *node.Observed, facts hostinfo.Facts, restores bool) bool {
	// A restore that was cut short may have put etcd's data on a machine before any service.
	seeded := restores && n.Has(config.Etcd) && seen.HoldsData(n.Service(distro.Etcd))
	unclaimed := n.UserOwned && facts.Cluster == ""
	return unclaimed || seen.Blank() && !seeded
}

// Preflight describes the node for package preflight.
func (n *Node) Preflight() preflight.Host {
	h := preflight.Host{Node: n.Node, Services: n.Services, Trouble: n.Trouble, Vitals: n.Vitals, Dials: n.Dials}
	// A node on its way out has lost its pool, and restarts nothing.
	if n.Seen != nil && !n.Leaving {
		h.Lacks = n.Seen.Lacks(n.Services)
	}
	return h
}

// Node returns the node of that name, or nil.
func (s *Snapshot) Node(name string) *Node {
	i := slices.IndexFunc(s.Nodes, func(n *Node) bool { return n.Name == name })
	if i < 0 {
		return nil
	}
	return s.Nodes[i]
}

// Staying returns the nodes that are not on their way out.
func (s *Snapshot) Staying() []*Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n *Node) bool { return n.Leaving })
}

// StateReplicas returns the control planes that keep a copy of the state.
func (s *Snapshot) StateReplicas() []*Node {
	return slices.DeleteFunc(s.Staying(), func(n *Node) bool { return !n.Has(config.ControlPlane) })
}

// RunningAPIServers lists the control planes whose API server, and any etcd member beside it, were seen running.
func (s *Snapshot) RunningAPIServers() []string {
	var names []string
	for _, n := range s.Nodes {
		if !n.Has(config.ControlPlane) || n.Seen == nil {
			continue
		}
		down := func(name string) bool { return n.Service(name) != nil && !n.Seen.Running(n.Service(name)) }
		if !down(distro.APIServer) && !down(distro.Etcd) {
			names = append(names, n.Name)
		}
	}
	return names
}

// APIServers lists all the control planes, in the order in which to try them: those that were seen running first.
func (s *Snapshot) APIServers() []string {
	names := s.RunningAPIServers()
	for _, n := range s.Nodes {
		if n.Has(config.ControlPlane) && !slices.Contains(names, n.Name) {
			names = append(names, n.Name)
		}
	}
	return names
}

// JoinsEtcd reports whether the node's etcd member is still to get its vote.
func (s *Snapshot) JoinsEtcd(n *Node) bool { return n.Etcd.Joins && !s.Before.Nodes[n.Name].HoldsData }

// CopyDrift describes the control planes' copies of the state that differ from it.
func (s *Snapshot) CopyDrift() ([]plan.Change, error) {
	content, err := s.Before.EncodeCopy(s.Spec.Config.Name)
	if err != nil {
		return nil, err
	}
	var changes []plan.Change
	for _, n := range s.StateReplicas() {
		if n.Seen != nil && !n.Seen.Blank() && !n.Seen.HoldsCopy(content) {
			changes = append(changes, plan.Change{Action: plan.Update, Subject: node.CopyPath, Detail: "on " + n.Name})
		}
	}
	return changes, nil
}
