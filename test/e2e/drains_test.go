//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

// tenants is a cluster with workloads that have no disruption budget and are slow to get ready.
type tenants struct {
	*harness.Cluster
	k     harness.Kubectl
	api   clientset.Interface
	image string
}

func newTenants(t *testing.T, c *harness.Cluster) tenants {
	k := c.Kubectl(t)
	api, err := clientset.NewForConfig(k.REST(t))
	assert.NilError(t, err)
	return tenants{c, k, api, c.Outputs(t).Versions.Ref(artifact.BusyboxImage, "").Image()}
}

func (c tenants) create(t *testing.T, manifest string) {
	t.Helper()
	c.Write(t, "tenant.yaml", manifest)
	c.k.Run(t, "apply", "-f", "tenant.yaml").OK(t)
}

// run makes a workload whose pods are ready after the delay. podSpec is more of their spec, and ends in a comma.
func (c tenants) run(t *testing.T, kind, name string, replicas, delay int, podSpec string) {
	t.Helper()
	head, selector := "apiVersion: apps/v1", "{matchLabels: {app: "+name+"}}"
	if kind == "ReplicationController" {
		head, selector = "apiVersion: v1", "{app: "+name+"}"
	}
	c.create(t, fmt.Sprintf(`%s
kind: %s
metadata: {name: %s}
spec:
  replicas: %d
  selector: %s
  template:
    metadata: {labels: {app: %[3]s}}
    spec: {%[6]s terminationGracePeriodSeconds: 1, containers: [{name: main, image: %[7]q, command: [sleep, "9999"],
      readinessProbe: {exec: {command: ["true"]}, initialDelaySeconds: %[8]d, periodSeconds: 2, timeoutSeconds: 10}}]}
`, head, kind, name, replicas, selector, podSpec, c.image, delay))
}

// prefer is a podSpec that prefers the nodes, and allows any other.
func prefer(nodes string) string {
	return "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: " +
		"{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [" + nodes + "]}]}}]}},"
}

func (c tenants) ready(ctx context.Context, app string) (int, error) {
	pods, err := c.api.CoreV1().Pods("default").List(ctx, metav1.ListOptions{LabelSelector: "app=" + app})
	if err != nil {
		return 0, err
	}
	ready := 0
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
				ready++
			}
		}
	}
	return ready, nil
}

func (c tenants) allReady(t *testing.T, want map[string]int) error {
	for app, count := range want {
		if ready, err := c.ready(t.Context(), app); err != nil || ready != count {
			return fmt.Errorf("%s has %d of %d pods ready (%w)", app, ready, count, err)
		}
	}
	return nil
}

// neverDown fails the test if any of the apps is seen without a ready pod before the test ends.
func (c tenants) neverDown(t *testing.T, apps ...string) {
	var looks atomic.Int32
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; t.Context().Err() == nil; time.Sleep(300 * time.Millisecond) {
			for _, app := range apps {
				ready, err := c.ready(t.Context(), app)
				if err != nil {
					continue
				}
				looks.Add(1)
				if ready == 0 {
					t.Errorf("%s had no ready pod at %s", app, time.Now().Format(time.TimeOnly))
					return
				}
			}
		}
	}()
	t.Cleanup(func() {
		<-done
		assert.Check(t, looks.Load() > 0, "the API never answered")
	})
}

func (c tenants) drainRecords(t *testing.T) string {
	return c.k.Run(t, "-n", "kube-system", "get", "configmaps", "-l", "slipway/drained", "-o", "name").OK(t)
}

func threeWorkers(t *testing.T, version string) tenants {
	cluster := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {version: `+version+`}
updates: {maxUnavailable: 2, drainTimeout: 90s}
pools:
  - {name: cp, roles: [control-plane, etcd]}
  - {name: work, count: 3, roles: [worker]}
`)
	cluster.Slipway(t, "apply", "--yes").OK(t)
	return newTenants(t, cluster)
}

func TestSafetyOfDrainsInAnUpgrade(t *testing.T) {
	runsIn(t, exhaustive, needFullBundle)
	c := threeWorkers(t, previousKubernetes)
	c.Edit(t, harness.File, previousKubernetes, kubernetes)
	c.killedRoll(t, "apply", "--yes")
}

func TestSafetyOfDrainsInAReboot(t *testing.T) {
	runsIn(t, exhaustive)
	c := threeWorkers(t, kubernetes)
	step := inOrder(t)
	step("killed between two drains", func(t *testing.T) { c.killedRoll(t, "reboot", "work-1", "work-2", "work-3", "--yes") })
	step("a workload that does not come back", c.stuck)
}

// killedRoll runs a command that drains work-1 and work-2 together, and then work-3. It is killed in between, and run again.
func (c tenants) killedRoll(t *testing.T, command ...string) {
	c.k.Run(t, "cordon", "work-3").OK(t)
	c.run(t, "Deployment", "web", 2, 20, "")
	c.run(t, "ReplicationController", "together", 2, 10, prefer("work-1"))
	c.run(t, "StatefulSet", "pinned", 1, 20, "nodeSelector: {kubernetes.io/hostname: work-2},")
	c.run(t, "ReplicaSet", "named", 1, 0, "nodeName: work-1,")
	c.run(t, "Deployment", "unready", 1, 9999, "")
	c.k.Run(t, "create", "job", "batch", "--image", c.image, "--", "sh", "-c", "trap 'exit 1' TERM; sleep 9999 & wait").OK(t)
	want := map[string]int{"web": 2, "together": 2, "pinned": 1, "named": 1}
	harness.Eventually(t, "the workloads", func() error { return c.allReady(t, want) })
	c.k.Run(t, "uncordon", "work-3").OK(t)
	c.neverDown(t, "web", "together")

	run := c.Begin(t, command...)
	run.AwaitStep(t, "done", "node/work-1/uncordon")
	run.AwaitStep(t, "done", "node/work-2/uncordon")
	first := run.Kill(t).Stderr
	t.Log(first)
	if t.Failed() {
		return
	}
	assert.Check(t, cmp.Contains(first, "pod default/pinned-0 cannot move from work-2"))
	assert.Check(t, cmp.Regexp(`pod default/named-\w+ cannot move from work-1: its spec names the node`, first))
	assert.Check(t, !strings.Contains(first, "pod default/web-"))
	assert.Check(t, cmp.Contains(c.drainRecords(t), "work-2"), "nothing was left for the second run to wait for")

	run = c.Begin(t, command...)
	run.AwaitStep(t, "done", "node/work-3/drain")
	assert.Check(t, c.allReady(t, map[string]int{"pinned": 1}), "work-3 was drained first")
	t.Log(run.Wait().Expect(t, 0).Stderr)
	assert.Check(t, c.allReady(t, want), "the run ended first")
	assert.Check(t, cmp.Equal(c.drainRecords(t), ""))
	c.ExpectSettled(t)
}

// stuck has a workload that can be scheduled only while its node has a label.
func (c tenants) stuck(t *testing.T) {
	c.k.Run(t, "delete", "deployments,statefulsets,replicationcontrollers,replicasets,jobs", "--all", "--wait=false").OK(t)
	c.k.Run(t, "label", "node", "work-1", "licensed=yes").OK(t)
	c.run(t, "ReplicaSet", "stuck", 1, 0, `nodeSelector: {licensed: "yes"},`)
	harness.Eventually(t, "the workload", func() error { return c.allReady(t, map[string]int{"stuck": 1}) })
	c.k.Run(t, "label", "node", "work-1", "licensed-").OK(t)
	c.Edit(t, harness.File, "maxUnavailable: 2, drainTimeout: 90s", "drainTimeout: 15s")

	stopped := c.Slipway(t, "reboot", "work-1", "work-2", "--yes")
	t.Log(stopped.Stderr)
	stopped.Expect(t, exitFailed, "ReplicaSet default/stuck, evicted from work-1, has 0 of 1 pods ready", "cannot be scheduled")
	assert.Check(t, !strings.Contains(stopped.Stderr, "node/work-2/drain"), "the roll went on")
	c.Slipway(t, "plan", "--detailed-exitcode").Expect(t, exitChanges)

	c.k.Run(t, "scale", "replicaset/stuck", "--replicas", "0").OK(t)
	c.Slipway(t, "reboot", "work-1", "--yes").Expect(t, 0, "node/work-1/workloads")
	assert.Check(t, cmp.Equal(c.drainRecords(t), ""))
}
