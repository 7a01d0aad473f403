package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/wait"
)

// smokeLimit allows for kube-proxy and DNS to learn of a new Service.
const smokeLimit = 30 * time.Second

// Smoke describes a live test of a cluster.
type Smoke struct {
	Nodes         []string
	Image, Domain string
	// OutsideName, if set, is a name beyond the cluster that pods must resolve.
	OutsideName string
}

// Result is the outcome of one part of a Smoke.
type Result struct {
	Name    string `json:"name"`
	OK      bool   `json:"ok"`
	Skipped bool   `json:"skipped,omitempty"`
	Detail  string `json:"detail"`
}

// Check runs a pod on every node and reports each result as it is known. It removes what it made.
func (c *Client) Check(ctx context.Context, smoke Smoke, report func(Result)) {
	outcome := func(name, success string, err error) {
		if err != nil {
			success = err.Error()
		}
		report(Result{Name: name, OK: err == nil, Detail: success})
	}
	test, err := c.setUpSmokeTest(ctx, smoke)
	defer test.remove(ctx)
	outcome("pods", fmt.Sprintf("a pod runs on each of %d nodes", len(smoke.Nodes)), err)
	if err != nil {
		return
	}
	outcome("logs", "each pod's log can be read", test.fromEach(ctx, test.logs))
	outcome("exec", "a command runs in each pod", test.fromEach(ctx, func(ctx context.Context, pod *corev1.Pod) error {
		return test.expect(ctx, pod, pod.Name, "hostname")
	}))
	if len(test.pods) > 1 {
		outcome("pod-to-pod", "each pod reaches pods on other nodes", test.fromEach(ctx, test.reachPeers))
	} else {
		report(Result{Name: "pod-to-pod", OK: true, Skipped: true, Detail: "there is only one node"})
	}
	address := test.service.Spec.ClusterIP
	outcome("service", "each pod reaches a Service", test.fromEach(ctx, func(ctx context.Context, pod *corev1.Pod) error {
		return test.expect(ctx, pod, smokePrefix, fetch(address)...)
	}))
	name := fmt.Sprintf("%s.%s.svc.%s.", test.service.Name, test.namespace, smoke.Domain)
	outcome("dns", "each pod resolves the Service's name", test.fromEach(ctx, func(ctx context.Context, pod *corev1.Pod) error {
		return test.expect(ctx, pod, address, "nslookup", "-type=a", name)
	}))
	if smoke.OutsideName != "" {
		outcome("outside-dns", "each pod resolves "+smoke.OutsideName, test.fromEach(ctx, func(ctx context.Context, pod *corev1.Pod) error {
			return test.expect(ctx, pod, "Name:", "nslookup", "-type=a", smoke.OutsideName+".")
		}))
	}
}

func fetch(address string) []string {
	return []string{"wget", "-q", "-T", "3", "-O", "-", "http://" + net.JoinHostPort(address, fmt.Sprint(smokePort))}
}

func (t *smokeTest) fromEach(ctx context.Context, try func(context.Context, *corev1.Pod) error) error {
	failures := wait.EachOf(len(t.pods), t.pods, func(_ int, pod *corev1.Pod) error {
		return wait.Until(ctx, "the pod on "+pod.Spec.NodeName, wait.Stretched(ctx, smokeLimit), func(ctx context.Context) error { return try(ctx, pod) })
	})
	return errors.Join(failures...)
}

func (t *smokeTest) expect(ctx context.Context, pod *corev1.Pod, want string, argv ...string) error {
	out, err := t.client.exec(ctx, pod, argv...)
	if err == nil && !strings.Contains(out, want) {
		return fmt.Errorf("%s printed %q, not %q", strings.Join(argv, " "), out, want)
	}
	return err
}

func (t *smokeTest) logs(ctx context.Context, pod *corev1.Pod) error {
	out, err := t.client.typed.CoreV1().Pods(t.namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
	if err == nil && !strings.Contains(string(out), pod.Name) {
		return fmt.Errorf("the log is %q, without the pod's name", out)
	}
	return err
}

// reachPeers tries the next few pods around the ring: every pair in a small cluster, linear work in a large one.
func (t *smokeTest) reachPeers(ctx context.Context, pod *corev1.Pod) error {
	const neighbours = 4
	start := slices.Index(t.pods, pod)
	for step := 1; step <= min(neighbours, len(t.pods)-1); step++ {
		peer := t.pods[(start+step)%len(t.pods)]
		if err := t.expect(ctx, pod, peer.Name, fetch(peer.Status.PodIP)...); err != nil {
			return fmt.Errorf("to the pod on %s: %w", peer.Spec.NodeName, err)
		}
	}
	return nil
}
