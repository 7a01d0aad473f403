package model

import (
	"cmp"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/node"
	"slipway/internal/record"
)

// Transition compares a snapshot with its stage: it holds the work that is due on each node. It never changes.
type Transition struct {
	*Snapshot
	Stage Stage
	// Previous is nil for the first stage, which alone is planned from the machines as they are.
	Previous *Transition
	// Work has an entry for each of the snapshot's nodes, in their order.
	Work []*Work

	// moved names the nodes whose private addresses change. It is empty in a later stage.
	moved []string
}

// Work is what a stage does on one node.
type Work struct {
	*Node
	Deltas []node.Delta
	// Cordoned is set if its Node may still have slipway's cordon, from a run that was cut short.
	Cordoned bool

	// inUse holds the services that have changes ahead and are healthy now.
	inUse map[string]bool
	// needsDrain holds the services that change only while the node is drained.
	needsDrain map[string]bool
}

// Compare works out each node's work. previous is nil for a first stage.
func Compare(s *Snapshot, stage Stage, previous *Transition) *Transition {
	t := &Transition{Snapshot: s, Stage: stage, Previous: previous}
	if !s.Predicted {
		t.moved = s.Inventory.Moved()
	}
	// Where certificates have expired or the data is replaced, nothing that runs is worth keeping up.
	keepsServing := stage.Restore == nil && !s.CertsExpired()
	for _, n := range s.Nodes {
		w := &Work{Node: n, Deltas: t.plannedDeltas(n), inUse: map[string]bool{}}
		if keepsServing {
			for _, service := range t.mayBeInUse(n, w.Deltas) {
				w.inUse[service.Name] = n.Crashing[service.Name] == nil && (s.Predicted || n.Answers[service.Name])
			}
		}
		w.needsDrain = w.servicesThatNeedDrain()
		w.Cordoned = n.RunsPods() && !n.Leaving && t.mayBeCordoned(n)
		t.Work = append(t.Work, w)
	}
	return t
}

// mayBeCordoned takes any node for cordoned if an upgrade is unfinished and the API does not answer.
func (t *Transition) mayBeCordoned(n *Node) bool {
	if t.APIIsDown() {
		return t.Before.Upgrading()
	}
	return kubeobj.Cordoned(t.LiveNode(n))
}

// APIIsDown reports whether the cluster should have an API, and that did not answer when the plan was made.
func (t *Transition) APIIsDown() bool { return !t.Predicted && t.API == nil && t.Before.HoldsData() }

// Idle returns a transition in which no service changes, for a command that only restarts machines.
func Idle(s *Snapshot) *Transition {
	t := &Transition{Snapshot: s}
	for _, n := range s.Nodes {
		t.Work = append(t.Work, &Work{Node: n})
	}
	return t
}

// ToProbe returns the node's services whose health decides how the stage changes them. Node.Answers must cover these.
func ToProbe(s *Snapshot, stage Stage, n *Node) []*node.Service {
	if n.Seen == nil || stage.Restore != nil || s.CertsExpired() {
		return nil
	}
	t := &Transition{Snapshot: s, Stage: stage}
	isCrashing := func(service *node.Service) bool { return n.Crashing[service.Name] != nil }
	return slices.DeleteFunc(t.mayBeInUse(n, t.plannedDeltas(n)), isCrashing)
}

// mayBeInUse returns the services that run, and have changes ahead. An etcd member without a vote serves nobody.
func (t *Transition) mayBeInUse(n *Node, deltas []node.Delta) []*node.Service {
	var services []*node.Service
	for _, d := range deltas {
		runs := n.Seen != nil && n.Seen.Running(d.Service) && !d.Fresh
		isLearner := d.Service.Is(distro.Etcd) && t.JoinsEtcd(n)
		if runs && !isLearner && len(d.Changes) > 0 && !t.leavesOldAddress(n, d.Service) {
			services = append(services, d.Service)
		}
	}
	return services
}

func (t *Transition) plannedDeltas(n *Node) []node.Delta {
	switch {
	case t.Predicted:
		return t.Deltas(n, n.Services, n.Seen, node.AsExpected)
	case t.JoinsAtFirstBoot(n):
		return t.Deltas(n, n.Services, node.Expected([]node.Service{base.JoinLeftovers()}), t.Before.Verified)
	}
	return t.Deltas(n, n.Services, cmp.Or(n.Seen, &node.Observed{}), t.Before.Verified)
}

// Deltas compares the services with what a machine holds. The run calls it again, once nothing is unknown.
func (t *Transition) Deltas(n *Node, services []node.Service, seen *node.Observed, genuine node.Genuine) []node.Delta {
	deltas := node.Compare(services, seen.Restarting(t.restartReasons(n)), genuine)
	t.Spec.Secrecy.hideIn(deltas, n.Pool)
	return slices.DeleteFunc(deltas, func(d node.Delta) bool { return t.leavesOut(n, d) })
}

func (t *Transition) leavesOut(n *Node, d node.Delta) bool {
	if n.Leaving {
		return d.Fresh || !t.drainNeeds(d.Service)
	}
	// A service that only writes to the API would wait for the webhooks that pods serve.
	writesToAPI := d.Service.Unit == "" && d.Service.Pod == "" && slices.Contains(d.Service.Needs, distro.APIServer)
	return writesToAPI && t.APIOnly()
}

// drainNeeds reports whether a leaving node must have the service up to date before its drain.
// It needs routes to the nodes that take its pods, and its kubelet must find control planes that have moved.
func (t *Transition) drainNeeds(s *node.Service) bool {
	switch s.Name {
	case distro.NetworkService:
		return true
	case distro.BalancerService, distro.Kubelet:
		return slices.ContainsFunc(t.moved, func(name string) bool { return t.Before.Nodes[name].Has(config.ControlPlane) })
	}
	return false
}

// restartReasons says, by service, why it restarts even if nothing of it changes.
func (t *Transition) restartReasons(n *Node) map[string]string {
	reasons := map[string]string{}
	for name := range n.Crashing {
		if n.Service(name).Runs() {
			reasons[name] = "it keeps exiting"
		}
	}
	if reason := t.catchUpRestart(n); reason != "" {
		reasons[distro.Kubelet] = reason
	}
	maps.Copy(reasons, t.Stage.Restarts)
	if t.CleansUp() {
		// These may still act on what they knew before the restore.
		reasons[distro.Kubelet] = RestoredData
		reasons[distro.Proxy] = RestoredData
	}
	return reasons
}

// CleansUp reports whether the stage must clean up after a restore: its own, or one from an earlier run.
func (t *Transition) CleansUp() bool {
	return !t.Predicted && (t.Stage.Restore != nil || t.Before.CleanupDue)
}

// APIOnly reports whether the stage is a restore that ends once the API servers are up.
func (t *Transition) APIOnly() bool { return t.Stage.Restore != nil && t.Stage.Restore.APIOnly }

// JoinsAtFirstBoot reports whether the node's first boot, which joins it to the cluster, is still to end.
// A restore has no API to join, so it installs such a machine like any other.
func (t *Transition) JoinsAtFirstBoot(n *Node) bool {
	return n.Pool.JoinsItself() && t.Stage.Restore == nil && (n.Status == infra.Absent || n.Status == infra.Unpinned)
}

// LiveNode returns the node's Node, or nil if it has none or the API did not answer.
// For a machine that joins at its first boot, only the Node that it will register counts.
func (t *Transition) LiveNode(n *Node) *kubeobj.Node {
	if t.API == nil || t.JoinsAtFirstBoot(n) {
		return nil
	}
	return t.API.Nodes[n.Name]
}

// FinishesDrains reports whether the stage must wait for workloads that an earlier run evicted.
// It must if the API does not answer.
func (t *Transition) FinishesDrains() bool {
	return t.Stage.FinishesDrains && t.Before.HoldsData() && (t.API == nil || t.API.UnfinishedDrains)
}

// Departed lists the adopted workers that the plan no longer covers.
func (t *Transition) Departed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.Before.SelfJoined())), t.Inventory.IsSelfJoined)
}

// Record puts the stage's patch and its choices in the state.
func (t *Transition) Record(st *record.State) {
	t.Stage.Patch.Apply(st)
	st.Fixed = t.Spec.FixedSettings()
	st.Ingress = t.Draft.Ingress
	st.SetVersions(t.Draft.Versions)
	for _, n := range t.Nodes {
		st.Growing = st.Growing || !st.HasNode(n.Name)
		st.EditNode(n.Name, func(recorded *record.Node) {
			recorded.Roles = record.RolesOf(n.Node.Node)
			recorded.PodRange = n.PodRange
			recorded.Joined = t.Inventory.SelfJoined[n.Name]
			recorded.InitialCluster = n.Etcd
		})
		t.recordMove(st, n)
	}
	for _, name := range t.Inventory.SkippedNames() {
		st.EditNode(name, func(recorded *record.Node) { recorded.Missed = t.MissedBy(name) })
	}
	for _, name := range t.Departed() {
		st.Forget(name)
	}
}

// BeforeStart returns what the distribution does between a service's files and its start, or nil.
// n describes the work's node, as the plan expects it or as the run has found it.
func (t *Transition) BeforeStart(w *Work, n *distro.Node, s *node.Service) *distro.Hook {
	distribution := t.Spec.Distro
	switch {
	case t.Stage.Restore != nil:
		return distribution.Restore().BeforeStart(n, s)
	case t.Stage.Renewal != "" || t.Before.Nodes[w.Name].Missed.Renewal:
		return distribution.PKI().BeforeRenewal(n, s)
	case w.InUse(s.Name):
		return distribution.BeforeRestart(n, s)
	}
	return nil
}
