package kube

import (
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"slipway/internal/kubeobj"
)

func readyNode(unschedulable bool) *kubeobj.Node {
	return &kubeobj.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.NodeSpec{Unschedulable: unschedulable},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func (c *Client) unschedulable(t *testing.T) bool {
	nodes, err := c.Nodes(t.Context())
	assert.NilError(t, err)
	return nodes["a"].Spec.Unschedulable
}

func TestOnlyItsOwnCordonIsLifted(t *testing.T) {
	for _, byUser := range []bool{false, true} {
		client := &Client{typed: fake.NewClientset(readyNode(byUser))}
		assert.NilError(t, client.Drain(t.Context(), "a"))
		assert.Assert(t, client.unschedulable(t))
		assert.NilError(t, client.Uncordon(t.Context(), "a"))
		assert.Equal(t, client.unschedulable(t), byUser)
	}
}

func TestAPodWithoutAControllerStopsADrainBeforeTheCordon(t *testing.T) {
	pod := func(name string, phase corev1.PodPhase, owners ...metav1.OwnerReference) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: name, OwnerReferences: owners}, Status: corev1.PodStatus{Phase: phase}}
	}
	client := &Client{typed: fake.NewClientset(readyNode(false), pod("bare", corev1.PodRunning), pod("ended", corev1.PodSucceeded),
		pod("agent", corev1.PodRunning, metav1.OwnerReference{Kind: "DaemonSet", Controller: new(true)}))}
	assert.Error(t, client.Drain(t.Context(), "a"), "pod x/bare: no controller would replace it")
	assert.Assert(t, !client.unschedulable(t))
}

func TestThePodsOfACheckDoNotStopADrain(t *testing.T) {
	client := &Client{typed: fake.NewClientset(webPod("left", "a", "busybox"))}
	pods, err := client.evictable(t.Context(), readyNode(false))
	assert.NilError(t, err)
	assert.Equal(t, len(pods), 1)
}

func TestPodThatToleratesACordonIsEvictedOnce(t *testing.T) {
	cordoned := metav1.Unix(100, 0)
	node := &kubeobj.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, TimeAdded: &cordoned}}}}
	pod := func(created int64, tolerated string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Unix(created, 0)},
			Spec:       corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: tolerated, Operator: corev1.TolerationOpExists}}},
		}
	}
	assert.Check(t, outlivesCordon(pod(101, ""), node))
	assert.Check(t, !outlivesCordon(pod(99, ""), node))
	assert.Check(t, !outlivesCordon(pod(101, corev1.TaintNodeNotReady), node))
}
