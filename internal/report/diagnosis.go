package report

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// One fault makes many things fail: without etcd there is no API, and without that no scheduler.
// A diagnosis reports a failure only if nothing that it depends on has failed too, or if it has a cause of its own.

// diagnosis holds the failures that reach beyond one node.
type diagnosis struct {
	*inspection
	// members are the etcd members whose processes answer, with or without a leader.
	members []*nodeReport
	// noQuorum is set if too few of them do.
	noQuorum bool
	// noEtcd is set if no member is healthy.
	noEtcd bool
	// unhealthyMember is set if any is unhealthy.
	unhealthyMember bool
	// corrupt is set if an alarm makes every member refuse all requests.
	corrupt bool
	// noEndpoint is set if the load balancer does not lead to the API.
	noEndpoint bool
}

func newDiagnosis(in *inspection, reports []*nodeReport, endpointErr error) *diagnosis {
	d := &diagnosis{inspection: in, noEtcd: true, noEndpoint: endpointErr != nil}
	for _, r := range reports {
		d.unhealthyMember = d.unhealthyMember || r.memberErr != nil
		if r.Etcd != nil {
			d.members = append(d.members, r)
			d.noEtcd = d.noEtcd && r.memberErr != nil
			d.corrupt = d.corrupt || errors.Is(r.memberErr, etcd.ErrCorrupt)
		}
	}
	d.noQuorum = d.noEtcd && len(d.members) < etcd.Majority(len(in.snapshot.Before.With(config.Etcd)))
	return d
}

// noteNodes adds each node, and the causes of its trouble. Those of etcd's hosts come first, and then the control planes'.
func (s *Status) noteNodes(ctx context.Context, d *diagnosis, reports []*nodeReport) {
	for _, r := range reports {
		s.Nodes = append(s.Nodes, r.NodeStatus)
		s.nodesDown = s.nodesDown || r.node.RunsPods() && r.isDown()
		for _, warning := range r.warnings {
			s.warn(r.Name + ": " + warning)
		}
	}
	reports = slices.SortedStableFunc(slices.Values(reports), func(a, b *nodeReport) int { return cmp.Compare(reportOrder(a), reportOrder(b)) })
	causes, _ := wait.Map(reports, func(r *nodeReport) ([]error, error) { return d.diagnose(ctx, r), nil })
	for i, r := range reports {
		s.note(r.Name, causes[i]...)
	}
	if d.noQuorum {
		s.warn("etcd has no quorum, because too few of its members run")
	}
	if d.localClockLag.Abs() >= harmfulSkew {
		s.warn("this computer's clock is " + describeSkew(-d.localClockLag) + ", by the clocks of most nodes")
	}
}

// reportOrder ranks a node by how much depends on it, the most first.
func reportOrder(r *nodeReport) int {
	switch {
	case r.node.Has(config.Etcd):
		return 0
	case r.node.Has(config.ControlPlane):
		return 1
	}
	return 2
}

// diagnose returns the causes of a node's trouble. Some may be nil.
func (d *diagnosis) diagnose(ctx context.Context, r *nodeReport) []error {
	causes := slices.Concat([]error{r.lostData}, r.machineProblems)
	// A restore stops services on purpose, and is reported by itself.
	if r.node.Seen == nil || d.snapshot.Before.Restoring {
		return causes
	}
	if explainsRest, problem := d.moveProblem(r); explainsRest {
		return append(causes, problem)
	}
	for _, f := range r.failures {
		if d.isCause(r, f) {
			causes = append(causes, d.explain(ctx, r, f))
		}
	}
	if r.memberErr != nil && r.failureOf(distro.Etcd) == nil && !d.isMemberExplained(r) {
		causes = append(causes, d.explainMember(ctx, r, r.memberErr))
	}
	causes = append(causes, r.problems...)
	return append(causes, d.nodeProblems(r)...)
}

// isCause reports whether the failure is more than the consequence of another.
func (d *diagnosis) isCause(r *nodeReport, f failure) bool {
	s := f.service
	isEtcdWithoutData := s.Is(distro.Etcd) && r.lostData != nil
	switch {
	case isEtcdWithoutData:
		return false
	case f.hasOwnCause():
		return true
	case len(r.machineProblems) > 0 || d.snapshot.CertsExpired() || r.runsOnFailedService(f):
		return false
	case s.Is(distro.Etcd):
		// A member that answers is only waiting for its peers, or for the end of an alarm.
		return r.Etcd == nil || !d.noQuorum && !d.corrupt
	case s.Is(distro.APIServer):
		// One whose own member is well may still wait for a leader that is not.
		blamesEtcd := strings.Contains(f.symptom.Error(), "[-]etcd")
		return !d.noEtcd && r.memberErr == nil && (!blamesEtcd || !d.unhealthyMember)
	case s.Is(distro.ControllerManager), s.Is(distro.Scheduler):
		return d.api != nil && r.failureOf(distro.APIServer) == nil
	case s.Name == distro.Proxy:
		// It exits when its Node is deleted, and does not serve until there is one again.
		return d.api != nil && r.cutOff == nil && r.live != nil
	}
	return true
}

// runsOnFailedService reports whether the failure is that of a kubelet whose runtime has failed,
// or of a static pod whose runtime or kubelet has.
func (r *nodeReport) runsOnFailedService(f failure) bool {
	noRuntime := r.failureOf(distro.RuntimeService) != nil
	if f.service.Unit != "" {
		return f.service.Name == distro.Kubelet && noRuntime
	}
	return noRuntime || r.failureOf(distro.Kubelet) != nil
}

// isMemberExplained reports whether another problem explains why the node's member is unhealthy.
func (d *diagnosis) isMemberExplained(r *nodeReport) bool {
	waitsForCluster := r.Etcd != nil && (d.noQuorum || d.corrupt)
	return waitsForCluster || r.lostData != nil || len(r.machineProblems) > 0 || d.snapshot.CertsExpired()
}

func (d *diagnosis) explain(ctx context.Context, r *nodeReport, f failure) error {
	problem := f.explain(ctx, d.env.Remote.Installer(r.Name), r.node)
	if f.service.Is(distro.Etcd) && r.memberErr != nil && !f.hasOwnCause() {
		return d.explainMember(ctx, r, problem)
	}
	return problem
}

// explainMember looks for a blocked peer port behind the symptom of a member that answers, and for its own account of itself.
func (d *diagnosis) explainMember(ctx context.Context, r *nodeReport, symptom error) error {
	if r.Etcd == nil {
		return symptom
	}
	if blocked := d.checkPeers(ctx, r, d.members); blocked != nil {
		return blocked
	}
	if fail.HasNext(r.memberErr) {
		return r.memberErr
	}
	return symptom
}

// nodeProblems returns what is wrong with the Node, as far as its machine does not explain that.
func (d *diagnosis) nodeProblems(r *nodeReport) []error {
	hasFailed := func(component string) bool { return r.failureOf(component) != nil }
	components := []string{distro.RuntimeService, distro.Kubelet, distro.BalancerService}
	switch {
	case !r.node.RunsPods() || d.api == nil || len(r.machineProblems) > 0 || slices.ContainsFunc(components, hasFailed):
		return nil
	case r.cutOff != nil && (d.noEndpoint || hasFailed(distro.APIServer)):
		return nil
	case r.cutOff != nil:
		return []error{r.cutOff}
	case r.live == nil:
		return []error{fail.Unhealthy.Errorf("its Node is not registered").Then(runApply)}
	case kubeobj.Tainted(r.live, kubeobj.UnregisteredTaint):
		return []error{fail.Unhealthy.Errorf("its kubelet has made its Node anew, so it lacks its labels and takes no pods").Then(runApply)}
	}
	return append(pressures(r.live), r.whyNotReady(d.env.Config.Network.CNI))
}

// noteAPIDown reports that the API does not answer. That is only a warning if a control plane or an etcd host has a problem that explains it.
func (s *Status) noteAPIDown(err error, reports []*nodeReport) {
	isExplained := slices.ContainsFunc(reports, func(r *nodeReport) bool {
		hasFailed := r.node.Seen == nil || r.memberErr != nil || r.failureOf(distro.APIServer) != nil
		return hasFailed && !r.node.IsWorkerOnly()
	})
	if isExplained && len(s.Causes) > 0 {
		s.warn("the API does not answer, so the health of Nodes and add-ons is not known")
		return
	}
	s.note("API", err)
}
