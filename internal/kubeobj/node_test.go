package kubeobj

import (
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestReadiness(t *testing.T) {
	with := func(status corev1.ConditionStatus, message string) *Node {
		return &Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}, {Type: corev1.NodeReady, Status: status, Message: message},
		}}}
	}
	assert.Error(t, NodeReady(nil), "not registered")
	assert.Error(t, Reporting(&Node{}), "the kubelet has not reported yet")
	assert.NilError(t, NodeReady(with(corev1.ConditionTrue, "")))
	assert.Error(t, Reporting(with(corev1.ConditionUnknown, "silent")), "not Ready: silent")
	noNetwork := with(corev1.ConditionFalse, "reason:NetworkPluginNotReady")
	assert.ErrorContains(t, NodeReady(noNetwork), "not Ready")
	assert.NilError(t, Reporting(noNetwork))
}
