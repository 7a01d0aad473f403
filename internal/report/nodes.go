package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// Readiness is whether a node is Ready.
type Readiness string

// A node's readiness is Unknown while the API does not answer, and while its machine cannot be read.
const (
	Ready    Readiness = "Ready"
	NotReady Readiness = "NotReady"
	Unknown  Readiness = "Unknown"
)

// NodeStatus is the health of one node.
type NodeStatus struct {
	Name    string        `json:"name"`
	Roles   []config.Role `json:"roles"`
	Address string        `json:"address"`
	Machine infra.Status  `json:"machine"`
	// Readiness is the Node's condition; on a dedicated etcd host, the member's health. Ready is set if that is Ready.
	Readiness Readiness    `json:"readiness"`
	Ready     bool         `json:"ready"`
	Cordoned  bool         `json:"cordoned,omitempty"`
	Version   string       `json:"version,omitempty"`
	Etcd      *etcd.Status `json:"etcd,omitempty"`
	// Snapshot is nil unless it is an etcd node that has a scheduled snapshot.
	Snapshot *SnapshotStatus `json:"snapshot,omitempty"`
	// Owed lists what runs have done without it, and the next apply gives it.
	Owed []string `json:"owed,omitempty"`
}

// describeNode fills in what the Node says. It is nil if it is not registered.
func (n *NodeStatus) describeNode(live *kubeobj.Node) {
	n.setReady(kubeobj.NodeReady(live) == nil)
	if live != nil {
		n.Version = live.Status.NodeInfo.KubeletVersion
		n.Cordoned = live.Spec.Unschedulable
	}
}

func (n *NodeStatus) setReady(ready bool) {
	n.Ready = ready
	n.Readiness = NotReady
	if ready {
		n.Readiness = Ready
	}
}

// inspection is what one status knows of the cluster as a whole.
type inspection struct {
	env      *ops.Env
	snapshot *model.Snapshot
	// api is nil if none answers.
	api remote.API
	// localClockLag is how far this computer's clock is behind the right one.
	localClockLag time.Duration
}

// nodeReport is a node's status, and all that was seen to be wrong with it. diagnose tells the causes from the consequences.
type nodeReport struct {
	NodeStatus
	node *model.Node
	live *kubeobj.Node

	// machineProblems are those that would explain the failure of any service, such as a full disk.
	machineProblems []error
	// problems holds those that neither explain another nor follow from one. They are always reported.
	problems []error
	warnings []string
	failures []failure
	// altered is the result of alteredFiles.
	altered map[string][]string
	// lostData is set if its etcd member's data is gone, and memberErr if that member is unhealthy.
	lostData, memberErr error
	// cutOff is set if it cannot reach the API.
	cutOff error
}

// inspectNodes returns a report on each node. It inspects them in parallel.
func (in *inspection) inspectNodes(ctx context.Context) []*nodeReport {
	reports, _ := wait.Map(in.snapshot.Nodes, func(n *model.Node) (*nodeReport, error) { return in.inspect(ctx, n), nil })
	return reports
}

func (in *inspection) inspect(ctx context.Context, n *model.Node) *nodeReport {
	inv := in.snapshot.Inventory
	r := &nodeReport{node: n, live: inv.APINodes[n.Name], NodeStatus: NodeStatus{
		Name: n.Name, Roles: n.Pool.Roles, Address: cmp.Or(inv.State.Infra.Machines[n.Name].Address, n.Address), Machine: n.Status,
		Readiness: Unknown,
	}}
	if n.RunsPods() && in.api != nil {
		r.describeNode(r.live)
	}
	if n.Seen == nil {
		if r.Ready {
			// A Node goes on saying Ready for most of a minute after its machine has died.
			r.Ready, r.Readiness = false, Unknown
		}
		r.machineProblems = []error{whyUnread(n)}
		return r
	}

	r.lostData = model.LostData(n.Name, inv.State.Nodes[n.Name], n.Services, n.Seen)
	r.altered = alteredFiles(n, inv.State)
	// Each of these may wait seconds for what does not answer, so they run side by side.
	looks := []func(){
		func() { r.failures = findFailures(ctx, in.env.Remote.Installer(n.Name), n, r.altered) },
		func() {
			r.machineProblems, r.warnings = checkDisks(ctx, in.env.Remote.Host(n.Name), &in.snapshot.Draft.Cluster, n)
		},
	}
	var snapshotWarnings []string
	if n.Has(config.Etcd) {
		looks = append(looks, func() { r.Etcd, r.memberErr = in.env.Remote.EtcdStatus(ctx, n.Name) })
		looks = append(looks, func() { r.Snapshot, snapshotWarnings = in.checkSnapshots(ctx, n) })
	}
	if n.RunsPods() && in.api != nil {
		looks = append(looks, func() { r.cutOff = in.checkReachesAPI(ctx, n) })
	}
	inParallel(looks...)

	warnings, skew := checkClock(n, in.localClockLag, len(in.snapshot.Nodes) == 1)
	r.problems = append(r.problems, liveFaults(n)...)
	r.problems = append(r.problems, skew)
	r.warnings = slices.Concat(r.warnings, warnings, snapshotWarnings)
	if !n.RunsPods() {
		r.setReady(r.memberErr == nil)
	}
	return r
}

// whyUnread describes a machine that could not be read.
func whyUnread(n *model.Node) error {
	switch {
	case fail.HasNext(n.Trouble):
		return n.Trouble
	case n.Trouble != nil:
		return fail.Unhealthy.Errorf("%w", n.Trouble).Then("restart the machine from its console, or repair its sshd there")
	case n.Status == infra.Stopped:
		return fail.Unhealthy.Errorf("the machine is stopped").Then("%s, which starts it", runApply)
	}
	return fail.Unhealthy.Errorf("the machine is %s", n.Status).Then(runApply)
}

// inParallel runs the functions at the same time, and waits for them all.
func inParallel(work ...func()) {
	_ = wait.All(work, func(do func()) error {
		do()
		return nil
	})
}

// failureOf returns the failure of the service that is, or has as a part, the named component. It is nil if that works.
func (r *nodeReport) failureOf(component string) *failure {
	i := slices.IndexFunc(r.failures, func(f failure) bool { return f.service.Is(component) })
	if i < 0 {
		return nil
	}
	return &r.failures[i]
}

// isDown reports whether the node is unable to run pods.
func (r *nodeReport) isDown() bool {
	return r.node.Seen == nil || r.cutOff != nil || r.failureOf(distro.Kubelet) != nil || r.failureOf(distro.RuntimeService) != nil
}
