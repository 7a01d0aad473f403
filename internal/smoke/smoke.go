// Package smoke tests a live cluster with a pod on each node. It tells the causes of a failure apart, and says what to do.
package smoke

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/wait"
)

// Cluster describes what is tested.
type Cluster struct {
	Nodes         []Node
	Image, Domain string
	// TunnelPort is the UDP port of the builtin pod network, or 0 under another.
	TunnelPort int
	// OutsideName, if set, is a name beyond the cluster that nodes look up anyway.
	OutsideName string
	// OutsideServers are HOST:PORT beyond the cluster that nodes connect to anyway.
	OutsideServers []string
	// DNSHasDrifted reports whether apply would change the cluster's DNS. It may be nil.
	DNSHasDrifted func(context.Context) bool
}

// Node is one that runs pods. In an attached cluster only its name is known.
type Node struct {
	Name    string
	Machine host.Conn
	// KubeletUnit is the unit on it that runs the kubelet.
	KubeletUnit string
	// NotReady is set where the API says so.
	NotReady bool
	// Address is the private one. Link is the one that has it, and MTU is that link's.
	Address, Link string
	MTU           int
	// TunnelAddress is the node's own in the builtin pod network.
	TunnelAddress string
}

// namespace is where the pods run. kube.SmokeNamespace documents the methods.
type namespace interface {
	CreatePod(ctx context.Context, name, node, image string) error
	PodAddress(ctx context.Context, name string) (string, error)
	Log(ctx context.Context, pod string) (string, error)
	Exec(ctx context.Context, pod string, argv ...string) (string, error)
	CreateService(ctx context.Context) (address, name string, err error)
	DNSPods(ctx context.Context) ([]kube.DNSPod, error)
}

// test is one run of the checks.
type test struct {
	Cluster
	namespace namespace
	report    func(kube.Result)
	pods      []*pod
}

// Run tests the cluster, reports each result as it is known, and removes what it made.
func Run(ctx context.Context, api *kube.Client, c Cluster, report func(kube.Result)) {
	namespace, err := api.NewSmokeNamespace(ctx)
	if err != nil {
		report(Outcome("pods", "", refused("namespace", err)))
		return
	}
	defer namespace.Remove(ctx)
	(&test{Cluster: c, namespace: namespace, report: report}).run(ctx)
}

func (t *test) run(ctx context.Context) {
	if !t.outcome("pods", fmt.Sprintf("a pod runs on each of %d nodes", len(t.Nodes)), t.startPods(ctx)) {
		return
	}
	logsErr, execErr := t.reachKubelets(ctx)
	t.outcome("logs", "each pod's log can be read", logsErr)
	if !t.outcome("exec", "a command runs in each pod", execErr) {
		return
	}

	// A new Service makes kube-proxy write its rules again, which would hide their loss. So what exists is tried first.
	dnsPods, err := t.namespace.DNSPods(ctx)
	if err == nil {
		err = t.probeFromEach(ctx, retryLimit, func(p *pod) []*probe { return p.firstProbes(t, dnsPods) })
	}
	if err != nil {
		t.outcome("probes", "", fail.Unhealthy.Errorf("%w", err).Then("run `slipway check` again"))
		return
	}

	trafficErr := t.judgeTraffic(ctx)
	if len(t.pods) > 1 {
		t.outcome("pod-to-pod", "each pod reaches the pods on the other nodes", trafficErr)
		t.reportLargePackets(trafficErr)
	} else {
		t.skip("pod-to-pod", "there is only one node")
	}
	serviceErr, dnsErr := t.judgeServicesAndDNS(ctx, trafficErr)
	t.outcome("service", "each pod reaches a Service", serviceErr)
	t.outcome("dns", "each pod resolves a Service's name", dnsErr)
	t.reportOutside(dnsErr)
}

// outcome reports a result, and returns whether it is a success.
func (t *test) outcome(name, success string, err error) bool {
	t.report(Outcome(name, success, err))
	return err == nil
}

func (t *test) skip(name, reason string) {
	t.report(kube.Result{Name: name, OK: true, Skipped: true, Detail: reason})
}

// Outcome makes a result of an error, which may be nil or joined. The first advice in it becomes the result's.
func Outcome(name, success string, err error) kube.Result {
	if err == nil {
		return kube.Result{Name: name, OK: true, Detail: success}
	}
	causes, _ := fail.Split(err.Error())
	return kube.Result{Name: name, Detail: causes, Next: adviceOf(err)}
}

func adviceOf(err error) string {
	if failure, ok := errors.AsType[*fail.Error](err); ok {
		return failure.Next
	}
	return ""
}

// followsFrom is a failure whose cause has been reported already, and which has the same way out.
func followsFrom(cause error, format string, args ...any) error {
	return fail.Unhealthy.Errorf(format, args...).Then("%s", adviceOf(cause))
}

// eachPod works on the pods in parallel, and returns the first few failures.
func (t *test) eachPod(work func(*pod) error) error {
	// Each command in a pod takes a connection of its own through one sshd.
	const atOnce = 128
	return wait.Few(wait.EachOf(atOnce, t.pods, func(_ int, p *pod) error { return work(p) }))
}

// nodesWhere returns the nodes of the pods that match.
func (t *test) nodesWhere(matches func(*pod) bool) []string {
	var nodes []string
	for _, p := range t.pods {
		if matches(p) {
			nodes = append(nodes, p.node.Name)
		}
	}
	return nodes
}

// list joins the first few names, and counts the rest.
func list(names []string) string {
	const few = 8
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
