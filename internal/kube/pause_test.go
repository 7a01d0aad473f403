package kube

import (
	"maps"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPauseEndsOnlyItself(t *testing.T) {
	for _, theirs := range []map[string]string{{"other": "kept"}, {operatorHold.key: "true"}} {
		meta := metav1.ObjectMeta{Annotations: maps.Clone(theirs)}
		operatorHold.set(&meta, "Node", true)
		assert.Equal(t, meta.Annotations[operatorHold.key], "true")
		assert.Equal(t, len(operatorHold.set(&meta, "Node", true)), 0)
		operatorHold.set(&meta, "Node", false)
		assert.DeepEqual(t, meta.Annotations, theirs)
	}
}

func TestPodThatToleratesACordonIsEvictedOnce(t *testing.T) {
	cordoned := metav1.Unix(100, 0)
	node := &Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, TimeAdded: &cordoned}}}}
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
