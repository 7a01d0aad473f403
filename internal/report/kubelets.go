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
	// reachLimit is how long a node gets to reach the API.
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
		return problem.Then("%s", repairNetworkPod(r.Name))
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
		corev1.NodeNetworkUnavailable: repairNetworkPod(live.Name),
	}
	for _, c := range live.Status.Conditions {
		if remedy, known := remedies[c.Type]; known && c.Status == corev1.ConditionTrue {
			problems = append(problems, fail.Unhealthy.Errorf("its Node reports %s: %s", c.Type, c.Message).Then("%s", remedy))
		}
	}
	return problems
}
