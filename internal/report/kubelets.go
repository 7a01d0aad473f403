package report

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/wait"
)

const (
	// leaseRenewal is a little longer than a kubelet's default pause between two renewals of its lease.
	leaseRenewal = 12 * time.Second
	// reachLimit is how long a node gets to reach the API, or an etcd peer.
	reachLimit = 5 * time.Second
)

// checkReachesAPI finds a node that is cut off from the API, most of a minute before its Node stops saying Ready.
func (in *inspection) checkReachesAPI(ctx context.Context, n *model.Node) error {
	// A kubelet that is part of another service may have its own way to the API.
	if kubelet := n.Service(distro.Kubelet); kubelet == nil || kubelet.Name != distro.Kubelet {
		return nil
	}
	since := in.env.Now().Add(n.Facts.ClockAhead - leaseRenewal)
	if _, err := in.api.HeardFrom(ctx, n.Name, since); err == nil {
		return nil
	}
	endpoint := in.snapshot.Draft.Endpoint
	api, err := in.env.Remote.Endpoint(endpoint, n.Name)
	if err == nil {
		err = wait.Until(ctx, "an answer", wait.Stretched(ctx, reachLimit), api.Ready)
	}
	if err == nil {
		return nil
	}
	_, port, _ := net.SplitHostPort(endpoint)
	if endpoint == distro.NodeBalancer {
		port = fmt.Sprint(in.env.Config.Kubernetes.API.Port)
	}
	return fail.Unhealthy.Errorf("its kubelet cannot reach the API at %s: %w", endpoint, err).
		Then("%s", openPort(n.Name, "its connections to TCP port "+port))
}

// whyNotReady explains a Node that is not Ready though all its machine's services work. It returns nil for one that is Ready.
func (r *nodeReport) whyNotReady(cni string) error {
	unready := kubeobj.NodeReady(r.live)
	if unready == nil {
		return nil
	}
	var altered []string
	for _, service := range slices.Sorted(maps.Keys(r.altered)) {
		altered = append(altered, r.altered[service]...)
	}
	if len(altered) > 0 {
		return withAltered(unready, altered)
	}
	problem := fail.Unhealthy.Errorf("%w", unready)
	if lacksPodNetwork := kubeobj.Reporting(r.live) == nil; lacksPodNetwork && cni != config.CNIBuiltin {
		return problem.Then("repair the pod network's own pod there, which `kubectl get pods -A --field-selector spec.nodeName=%s` shows", r.Name)
	}
	return problem.Then("restart its kubelet with %s", restartUnit(r.Name, r.node.Service(distro.Kubelet).Unit))
}

// pressures returns the Node's conditions under which its kubelet evicts pods, or they get no traffic.
func pressures(live *kubeobj.Node) (problems []error) {
	remedies := map[corev1.NodeConditionType]string{
		corev1.NodeDiskPressure: makeRoom(live.Name, "/var"),
		corev1.NodeMemoryPressure: "move or limit the pods that take the most memory; " +
			onNode(live.Name, "ps -eo rss,pid,comm --sort=-rss | head") + " lists their processes",
		corev1.NodePIDPressure: "move or limit the pods that have the most threads; " +
			onNode(live.Name, "ps -eo nlwp,pid,comm --sort=-nlwp | head") + " lists their processes",
		corev1.NodeNetworkUnavailable: "repair the pod network's own pod there, which " +
			"`kubectl get pods -A --field-selector spec.nodeName=" + live.Name + "` shows",
	}
	for _, c := range live.Status.Conditions {
		if remedy, known := remedies[c.Type]; known && c.Status == corev1.ConditionTrue {
			problems = append(problems, fail.Unhealthy.Errorf("its Node reports %s: %s", c.Type, c.Message).Then("%s", remedy))
		}
	}
	return problems
}

// noteCordons only warns of a user's own cordon, which is likely to be meant, unless it leaves pods nowhere to go.
func (s *Status) noteCordons(reports []*nodeReport) {
	isOpen := func(r *nodeReport) bool { return r.node.Has(config.Worker) && !r.Cordoned }
	for _, r := range reports {
		uncordon := "run `kubectl uncordon " + r.Name + "`"
		switch {
		case !r.Cordoned:
		case kubeobj.Cordoned(r.live):
			s.note(r.Name, fail.Unhealthy.Errorf("a run of slipway has cordoned its Node, and not finished").Then(runApply))
		case r.node.Has(config.Worker) && !slices.ContainsFunc(reports, isOpen):
			s.note(r.Name, fail.Unhealthy.Errorf("its Node is cordoned, and no other worker takes new pods").Then("%s", uncordon))
		default:
			s.warn(r.Name + " is cordoned, so it takes no new pods; once its maintenance is over, " + uncordon)
		}
	}
}

// noteUnmanaged adds the Nodes that are not in the state.
func (s *Status) noteUnmanaged(nodes map[string]*kubeobj.Node, cni string) {
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == name }) {
			continue
		}
		live := nodes[name]
		status := NodeStatus{Name: name, Roles: []config.Role{config.Worker}, Address: kubeobj.InternalAddress(live), Machine: "unmanaged"}
		status.describeNode(live)
		if model.Published(live).Pool != "" {
			status.Machine = "joined"
			s.warn(name + " has joined by itself; apply adopts it")
		} else if err := checkStray(live, cni); err != nil {
			s.note(name, err)
		} else {
			s.warn(name + " is a Node that slipway does not manage")
		}
		s.Nodes = append(s.Nodes, status)
	}
}

// checkStray returns an error for a Node outside the state that cannot work, as when a removed node's kubelet has registered again.
func checkStray(live *kubeobj.Node, cni string) error {
	repels := func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	takesPods := !live.Spec.Unschedulable && !slices.ContainsFunc(live.Spec.Taints, repels)
	switch {
	case kubeobj.Tainted(live, kubeobj.UnregisteredTaint):
		return fail.Unhealthy.Errorf("it was removed from the cluster, and its kubelet has registered again; a taint keeps pods off it").
			Then("power off or reinstall the machine at %s, then run `kubectl delete node %s`", kubeobj.InternalAddress(live), live.Name)
	case cni == config.CNIBuiltin && takesPods:
		return fail.Unhealthy.Errorf("slipway does not manage it, so the builtin network does not reach the pods that are scheduled there").
			Then("move them off it with `kubectl drain %s --ignore-daemonsets`", live.Name)
	}
	return nil
}
