package kube

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"slipway/internal/kubeobj"
)

// draining is an API with the Nodes a, b and c, and a Deployment web of two replicas. The tests play the controllers.
type draining struct {
	*Client
	t *testing.T
}

func controlledBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}}
}

func namedNode(name string) *kubeobj.Node {
	node := readyNode(false)
	node.Name, node.Labels = name, map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: "zone-" + name}
	return node
}

func replica(name, node string, ready bool) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: name, OwnerReferences: controlledBy("ReplicaSet", "web-old")},
		Spec:       corev1.PodSpec{NodeName: node, RestartPolicy: corev1.RestartPolicyAlways}, Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	if ready {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	}
	if node == "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "no room"}}
	}
	return pod
}

func webDeployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: &replicas}}
}

func newDraining(t *testing.T, objects ...runtime.Object) draining {
	objects = append(objects, namedNode("a"), namedNode("b"), namedNode("c"), webDeployment(2))
	for _, name := range []string{"web-old", "web-new"} {
		objects = append(objects, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: name, OwnerReferences: controlledBy("Deployment", "web")}})
	}
	return draining{&Client{typed: fake.NewClientset(objects...)}, t}
}

// begin cordons the node and records the pods, as a drain does before it evicts them.
func (d draining) begin(node string, pods ...*corev1.Pod) {
	assert.NilError(d.t, d.editNode(d.t.Context(), node, func(n *kubeobj.Node) bool {
		n.Spec.Unschedulable, n.Annotations = true, map[string]string{kubeobj.CordonAnnotation: "true"}
		return true
	}))
	_, err := d.recordEvictions(d.t.Context(), node, pods, d.newPodIndex())
	assert.NilError(d.t, err)
}

func (d draining) swap(old string, next ...*corev1.Pod) {
	pods := d.typed.CoreV1().Pods("x")
	assert.NilError(d.t, pods.Delete(d.t.Context(), old, metav1.DeleteOptions{}))
	for _, pod := range next {
		_, err := pods.Create(d.t.Context(), pod, metav1.CreateOptions{})
		assert.NilError(d.t, err)
	}
}

func (d draining) keeps(pod *corev1.Pod, peers ...string) error {
	records, err := d.drainRecords(d.t.Context())
	assert.NilError(d.t, err)
	return drainPass{d.newPodIndex(), pod.Spec.NodeName, peers, records}.keepLastReplica(d.t.Context(), pod)
}

func TestTheNextDrainWaitsForWhatWasEvicted(t *testing.T) {
	rolledOut := replica("4", "c", true)
	rolledOut.OwnerReferences = controlledBy("ReplicaSet", "web-new")
	for name, release := range map[string]func(draining){
		"it is ready":              func(d draining) { d.swap("3", replica("3", "c", true)) },
		"a rollout has taken over": func(d draining) { d.swap("3", rolledOut) },
		"it is scaled down": func(d draining) {
			_, err := d.typed.AppsV1().Deployments("x").Update(d.t.Context(), webDeployment(1), metav1.UpdateOptions{})
			assert.NilError(d.t, err)
		},
		"it is deleted": func(d draining) {
			assert.NilError(d.t, d.typed.AppsV1().Deployments("x").Delete(d.t.Context(), "web", metav1.DeleteOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			evicted := replica("1", "a", true)
			d := newDraining(t, evicted, replica("2", "b", true))
			d.begin("a", evicted)
			d.swap("1", replica("3", "c", false))
			assert.NilError(t, d.MayDrain(t.Context(), "a", nil), "a drain that has begun goes on")
			assert.NilError(t, d.MayDrain(t.Context(), "b", []string{"a", "b"}), "peers go together")
			assert.NilError(t, d.Uncordon(t.Context(), "a"))
			assert.Error(t, d.MayDrain(t.Context(), "b", []string{"a", "b"}), "Deployment x/web, evicted from a, has 1 of 2 pods ready: pod 3 is Pending")

			release(d)
			assert.NilError(t, d.MayDrain(t.Context(), "b", nil))
			drained, err := d.Drained(t.Context())
			assert.NilError(t, err)
			assert.Check(t, cmp.Len(drained, 0))
		})
	}
}

func TestJobsAndUnreadyPodsAreNotWaitedFor(t *testing.T) {
	unready, job := replica("1", "a", false), replica("2", "a", true)
	job.OwnerReferences, job.Spec.RestartPolicy = controlledBy("Job", "batch"), corev1.RestartPolicyOnFailure
	d := newDraining(t, unready, job)
	d.begin("a", unready, job)
	drained, err := d.Drained(t.Context())
	assert.NilError(t, err)
	assert.Check(t, cmp.Len(drained, 0))
}

func TestWhatIsExcusedDependsOnWhetherTheNodeComesBack(t *testing.T) {
	for _, pinned := range []bool{false, true} {
		evicted := replica("1", "a", true)
		if pinned {
			evicted.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a"}
		}
		d := newDraining(t, evicted)
		d.begin("a", evicted)
		d.swap("1", replica("2", "", false))
		assert.Check(t, cmp.ErrorContains(d.EvictedReady(t.Context(), "a", InService), "pod 2 cannot be scheduled: no room"))
		assert.Check(t, cmp.Equal(d.EvictedReady(t.Context(), "a", StaysOut) == nil, pinned))
		assert.Check(t, d.EvictedReady(t.Context(), "a", ComesBack))
	}
}

func TestTheLastReadyPodStaysUntilAnotherIsReady(t *testing.T) {
	first, last := replica("1", "a", true), replica("2", "a", true)
	d := newDraining(t, first, last)
	d.begin("a", first, last)
	assert.NilError(t, d.keeps(first))
	d.swap("1", replica("3", "b", false))
	assert.ErrorContains(t, d.keeps(last), "it is the last ready pod of Deployment x/web")
	d.swap("3", replica("3", "", false))
	assert.NilError(t, d.keeps(last), "there is room only on this node")
	d.swap("3", replica("3", "b", true))
	assert.NilError(t, d.keeps(last))
}

func TestTheLastReadyPodWaitsForAPeerThatWentFirst(t *testing.T) {
	first, last := replica("1", "b", true), replica("2", "a", true)
	d := newDraining(t, first, last)
	d.begin("b", first)
	d.swap("1", replica("3", "", false))
	d.begin("a", last)
	assert.ErrorContains(t, d.keeps(last, "a", "b"), "the last ready pod")
	assert.NilError(t, d.keeps(last), "b is not coming back in this batch")
}

func TestTheLastReadyPodGivesUpAVolumeThatTheOthersNeed(t *testing.T) {
	for mode, stays := range map[corev1.PersistentVolumeAccessMode]bool{corev1.ReadWriteOnce: false, corev1.ReadWriteMany: true} {
		first, last := using(replica("1", "a", true), "shared"), using(replica("2", "a", true), "shared")
		d := newDraining(t, first, last, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: "shared"},
			Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
		})
		d.begin("a", first, last)
		d.swap("1", using(replica("3", "b", false), "shared"))
		assert.Check(t, cmp.Equal(d.keeps(last) != nil, stays), mode)
	}
}

func TestAWorkloadIsAwaitedOnANewNodeUnlessItsVolumeIsMissing(t *testing.T) {
	evicted := using(replica("1", "a", true), "data")
	d := newDraining(t, evicted, boundVolume("data", localSource, corev1.LabelHostname, "a"))
	d.begin("a", evicted)
	d.swap("1", using(replica("2", "a", false), "data"))
	assert.NilError(t, d.NoteReplaced(t.Context(), "a"))
	assert.ErrorContains(t, d.EvictedReady(t.Context(), "a", InService), "0 of 1 pods ready")

	_, err := d.typed.CoreV1().Events("x").Create(t.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "mount"}, Reason: "FailedMount",
		Message: `MountVolume.NewMounter initialization failed for volume "data" : path "/data" does not exist`,
	}, metav1.CreateOptions{})
	assert.NilError(t, err)
	assert.NilError(t, d.EvictedReady(t.Context(), "a", InService))
}
