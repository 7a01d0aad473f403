package kube

import (
	"testing"

	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"

	"slipway/internal/kubeobj"
)

// daemonPod is the DaemonSet's pod on one node.
type daemonPod struct {
	node, revision string
	ready          bool
}

// withDaemonSet returns a client of a cluster in which the Node "dead" has stopped reporting. The newest revision is "new".
func withDaemonSet(maxUnavailable int, pods ...daemonPod) *Client {
	labels := map[string]string{"app": "agent"}
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: "agent", UID: "set"}}
	set.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt(maxUnavailable))}
	set.Status.DesiredNumberScheduled = 3
	owned := func(name, revision string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: "x", Name: name, Labels: map[string]string{"app": "agent", appsv1.DefaultDaemonSetUniqueLabelKey: revision},
			OwnerReferences: []metav1.OwnerReference{{UID: set.UID, Controller: new(true)}},
		}
	}
	dead := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "dead"}}
	dead.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	objects := []runtime.Object{
		set, dead,
		&appsv1.ControllerRevision{ObjectMeta: owned("first", "old"), Revision: 1},
		&appsv1.ControllerRevision{ObjectMeta: owned("second", "new"), Revision: 2},
	}
	for _, p := range pods {
		pod := &corev1.Pod{ObjectMeta: owned(p.node, p.revision), Spec: corev1.PodSpec{NodeName: p.node}}
		if p.ready {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			set.Status.NumberAvailable++
			set.Status.NumberReady++
		}
		if p.revision == "new" {
			set.Status.UpdatedNumberScheduled++
		}
		objects = append(objects, pod)
	}
	return &Client{typed: fake.NewClientset(objects...)}
}

func TestADaemonSetIsJudgedAndAdvancedWithoutDeadNodes(t *testing.T) {
	onDead := daemonPod{"dead", "old", false}
	for name, test := range map[string]struct {
		maxUnavailable int
		pods           []daemonPod
		runs           bool
		deleted        int
	}{
		"stalled":                   {1, []daemonPod{onDead, {"a", "old", true}, {"b", "old", true}}, false, 1},
		"a new pod is starting":     {1, []daemonPod{onDead, {"a", "new", false}, {"b", "old", true}}, false, 0},
		"a pod is not made yet":     {1, []daemonPod{onDead, {"b", "new", true}}, false, 0},
		"done":                      {1, []daemonPod{onDead, {"a", "new", true}, {"b", "new", true}}, true, 0},
		"the controller has room":   {2, []daemonPod{onDead, {"a", "old", true}, {"b", "old", true}}, false, 0},
		"none may be unavailable":   {0, []daemonPod{onDead, {"a", "old", true}, {"b", "old", true}}, false, 0},
		"the dead node has no part": {1, []daemonPod{{"a", "old", true}, {"b", "old", true}, {"c", "old", true}}, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := withDaemonSet(test.maxUnavailable, test.pods...)
			runs, err := c.runsDespiteDeadNodes(t.Context(), "x", "agent")
			assert.NilError(t, err)
			assert.Equal(t, runs, test.runs)

			assert.NilError(t, c.AdvanceRollout(t.Context(), kubeobj.Ref{Group: "apps", Kind: "DaemonSet", Namespace: "x", Name: "agent"}))
			left, err := c.typed.CoreV1().Pods("x").List(t.Context(), metav1.ListOptions{})
			assert.NilError(t, err)
			assert.Equal(t, len(test.pods)-len(left.Items), test.deleted)
		})
	}
}

func TestADaemonSetIsJudgedOnlyOnLiveNodesThatSlipwayManages(t *testing.T) {
	agent := &unstructured.Unstructured{}
	agent.SetKind("DaemonSet")
	agent.SetNamespace("x")
	agent.SetName("agent")
	onDead, onStranger := daemonPod{"dead", "old", false}, daemonPod{"stranger", "new", false}
	for name, test := range map[string]struct {
		pods    []daemonPod
		problem string
	}{
		"a dead node":             {[]daemonPod{onDead, {"a", "new", true}, {"b", "new", true}}, ""},
		"an unmanaged node":       {[]daemonPod{onStranger, {"a", "new", true}, {"b", "new", true}}, ""},
		"one of each":             {[]daemonPod{onDead, onStranger, {"a", "new", true}}, ""},
		"a managed pod is down":   {[]daemonPod{onDead, onStranger, {"a", "new", false}}, "pod a is"},
		"a managed pod is old":    {[]daemonPod{onStranger, {"a", "old", true}, {"b", "new", true}}, "has 2 of"},
		"a managed pod is absent": {[]daemonPod{onStranger, {"b", "new", true}}, "has 1 of"},
	} {
		t.Run(name, func(t *testing.T) {
			err := withDaemonSet(1, test.pods...).Healthy(t.Context(), agent, []string{"a", "b", "dead"})
			if test.problem == "" {
				assert.NilError(t, err)
			} else {
				assert.ErrorContains(t, err, test.problem)
			}
		})
	}
}
