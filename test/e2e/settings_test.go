//go:build e2e

package e2e

import (
	"net/netip"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

var podRange = netip.MustParsePrefix("10.120.0.0/16")

func (c *ha) settings(t *testing.T) {
	const gate = "--feature-gates=QOSReserved=true"
	for _, want := range []struct {
		node, unit string
		flags      []string
	}{
		{"cp-1", "kube-apiserver", []string{gate, "--event-ttl=2h17m", "--secure-port=7443", "--service-cluster-ip-range=10.121.0.0/20"}},
		{"cp-2", "kube-controller-manager", []string{gate, "--cluster-name=" + awkward, "--cluster-cidr=10.120.0.0/16"}},
		{"cp-3", "kube-scheduler", []string{gate, "--leader-elect-retry-period=1500ms"}},
		{"cp-1", "etcd", []string{"--quota-backend-bytes=3000000000"}},
		{"work-1", "kubelet", []string{"--v=1"}},
		{"work-2", "kube-proxy", []string{gate, "--config-sync-period=11m", "--cluster-cidr=10.120.0.0/16"}},
	} {
		argv := c.Cmdline(t, want.node, want.unit)
		for _, flag := range want.flags {
			assert.Check(t, cmp.Contains(argv, flag))
		}
	}
	for _, path := range []string{"/metrics", "/api/v1/nodes/work-1/proxy/metrics"} {
		metrics := c.kubectl.Run(t, "get", "--raw", path).OK(t)
		assert.Check(t, strings.Contains(metrics, `kubernetes_feature_enabled{name="QOSReserved",stage="ALPHA"} 1`), "the gate is off in %s", path)
	}
	assert.Equal(t, harness.Get[corev1.Service](t, c.kubectl, "service/kubernetes").Spec.ClusterIP, "10.121.0.1")
	assert.Equal(t, harness.Get[corev1.Service](t, c.kubectl, "-n", "kube-system", "service/kube-dns").Spec.ClusterIP, "10.121.0.53")

	endpoint := c.Outputs(t).Endpoint
	assert.Check(t, strings.HasSuffix(endpoint, ":7443"), endpoint)
	assert.Equal(t, c.kubectl.Run(t, "--tls-server-name", "api.e2e.test", "get", "--raw", "/readyz").OK(t), "ok")
	c.kubectl.Run(t, "--tls-server-name", "other.e2e.test", "get", "--raw", "/readyz").Expect(t, 1, "not other.e2e.test")
}

func (c *ha) pools(t *testing.T) {
	for _, name := range allNodes {
		node := harness.Get[corev1.Node](t, c.kubectl, "node", name)
		role, tier, taint := "control-plane", "", "node-role.kubernetes.io/control-plane:NoSchedule"
		if strings.HasPrefix(name, "work-") {
			role, tier, taint = "worker", "batch", "dedicated=batch:PreferNoSchedule"
		}
		var taints []string
		for _, taint := range node.Spec.Taints {
			taints = append(taints, taint.ToString())
		}
		assert.Check(t, cmp.DeepEqual(taints, []string{taint}), name)
		assert.Check(t, cmp.Contains(node.Labels, "node-role.kubernetes.io/"+role), name)
		assert.Check(t, cmp.Equal(node.Labels["tier"], tier), name)
		assert.Check(t, cmp.Equal(node.Status.Capacity.Pods().Value(), int64(73)), name)
		assert.Check(t, cmp.Equal(node.Status.NodeInfo.KubeletVersion, "v"+kubernetes), name)
		assert.Check(t, podRange.Overlaps(netip.MustParsePrefix(node.Spec.PodCIDR)), "%s has %s", name, node.Spec.PodCIDR)
	}
}

// pod repeats with kubectl alone what `check` claims, so that the claim does not rest on slipway's own word.
func (c *ha) pod(t *testing.T) {
	image, _ := harness.Bundled(t, kubernetes, artifact.BusyboxImage)
	for _, node := range workers {
		c.kubectl.Run(t, "run", node, "--image", image.Image(), "--overrides", `{"spec":{"nodeName":"`+node+`"}}`,
			"--command", "--", "sh", "-c", "hostname | tee /dev/shm/index.html && exec httpd -f -h /dev/shm").OK(t)
	}
	c.kubectl.Run(t, "wait", "--for", "condition=Ready", "--timeout", "4m", "pod", "--all").OK(t)
	c.kubectl.Run(t, "expose", "pod", "work-2", "--name", "web", "--port", "80").OK(t)
	inPod := func(argv ...string) harness.Result {
		return c.kubectl.Run(t, append([]string{"exec", "work-1", "--"}, argv...)...)
	}

	address := harness.Get[corev1.Pod](t, c.kubectl, "pod/work-2").Status.PodIP
	assert.Check(t, podRange.Contains(netip.MustParseAddr(address)), address)
	assert.Check(t, cmp.Contains(inPod("cat", "/etc/resolv.conf").OK(t), "nameserver 10.121.0.53"))
	for _, target := range []string{address, "web.default.svc.e2e.internal"} {
		var page harness.Result
		harness.Eventually(t, target+" to answer", func() error {
			page = inPod("wget", "-q", "-T", "3", "-O", "-", "http://"+target)
			return page.Err()
		})
		assert.Equal(t, page.OK(t), "work-2")
	}
	assert.Equal(t, c.kubectl.Run(t, "logs", "work-2").OK(t), "work-2")
	c.kubectl.Run(t, "delete", "--now", "service/web", "pod/work-1", "pod/work-2").OK(t)
}
