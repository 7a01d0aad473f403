package kube

import (
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func readyNode(unschedulable bool) *Node {
	return &Node{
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
	assert.ErrorIs(t, client.CheckDrain(t.Context(), "a"), ErrUnmanaged)
	assert.Error(t, client.Drain(t.Context(), "a"), "pod x/bare: no controller would replace it")
	assert.Assert(t, !client.unschedulable(t))
}

func TestThePodsOfACheckDoNotStopADrain(t *testing.T) {
	client := &Client{typed: fake.NewClientset(webPod("left", "a", "busybox", map[string]string{rigLabel: "true"}))}
	pods, err := client.evictable(t.Context(), readyNode(false))
	assert.NilError(t, err)
	assert.Equal(t, len(pods), 1)
}
