package kube

import (
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/kubeobj"
)

// podIndex groups pods by workload. It lists each namespace once, so it serves for one look at the cluster.
type podIndex struct {
	*Client
	pods map[string][]corev1.Pod
	// owners holds, by namespace, the controller of each ReplicaSet that has one.
	owners map[string]map[kubeobj.Ref]kubeobj.Ref
}

func (c *Client) newPodIndex() *podIndex {
	return &podIndex{Client: c, pods: map[string][]corev1.Pod{}, owners: map[string]map[kubeobj.Ref]kubeobj.Ref{}}
}

func (v *podIndex) podsIn(ctx context.Context, namespace string) ([]corev1.Pod, error) {
	if pods, listed := v.pods[namespace]; listed {
		return pods, nil
	}
	list, err := v.typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the pods in %s: %w", namespace, err)
	}
	v.pods[namespace] = list.Items
	return list.Items, nil
}

// controllerOf returns the zero Ref for an object that has none.
func controllerOf(object metav1.Object) kubeobj.Ref {
	owner := metav1.GetControllerOf(object)
	if owner == nil {
		return kubeobj.Ref{}
	}
	group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
	return kubeobj.Ref{Group: group, Kind: owner.Kind, Namespace: object.GetNamespace(), Name: owner.Name}
}

// workloadOf returns what keeps the pod running, or the zero Ref for a pod that has no controller or runs to completion.
// A ReplicaSet's own controller takes its place, since a rollout moves the pods to another ReplicaSet.
func (v *podIndex) workloadOf(ctx context.Context, pod *corev1.Pod) (kubeobj.Ref, error) {
	if policy := pod.Spec.RestartPolicy; policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure {
		return kubeobj.Ref{}, nil
	}
	controller := controllerOf(pod)
	if !controller.Is("ReplicaSet.apps") {
		return controller, nil
	}
	if v.owners[pod.Namespace] == nil {
		list, err := v.typed.AppsV1().ReplicaSets(pod.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return kubeobj.Ref{}, fmt.Errorf("listing the ReplicaSets in %s: %w", pod.Namespace, err)
		}
		v.owners[pod.Namespace] = map[kubeobj.Ref]kubeobj.Ref{}
		for i := range list.Items {
			set := kubeobj.Ref{Group: "apps", Kind: "ReplicaSet", Namespace: pod.Namespace, Name: list.Items[i].Name}
			v.owners[pod.Namespace][set] = controllerOf(&list.Items[i])
		}
	}
	if owner := v.owners[pod.Namespace][controller]; owner != (kubeobj.Ref{}) {
		return owner, nil
	}
	return controller, nil
}

// replicas are a workload's pods, without those that are stopping or have ended.
type replicas struct{ ready, unready []*corev1.Pod }

func (v *podIndex) replicasOf(ctx context.Context, workload kubeobj.Ref) (found replicas, _ error) {
	pods, err := v.podsIn(ctx, workload.Namespace)
	if err != nil {
		return found, err
	}
	for i := range pods {
		pod := &pods[i]
		owner, err := v.workloadOf(ctx, pod)
		switch {
		case err != nil:
			return found, err
		case owner != workload, pod.DeletionTimestamp != nil, ended(pod):
		case serving(pod):
			found.ready = append(found.ready, pod)
		default:
			found.unready = append(found.unready, pod)
		}
	}
	return found, nil
}

// noteEviction records an eviction in the index, so that the pods need not be listed again.
func (v *podIndex) noteEviction(evicted *corev1.Pod) {
	if pods, listed := v.pods[evicted.Namespace]; listed {
		v.pods[evicted.Namespace] = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.Name == evicted.Name })
	}
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// serving reports whether the pod is Ready and not stopping.
func serving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && isReady(pod)
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// schedulingFailure returns the scheduler's verdict on a pod for which it has found no node, or nil.
func schedulingFailure(pod *corev1.Pod) *corev1.PodCondition {
	for i, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

func (r replicas) lackRoom() bool {
	return slices.ContainsFunc(r.unready, func(pod *corev1.Pod) bool { return schedulingFailure(pod) != nil })
}

// wantedReplicas returns how many pods the workload asks for now: 0 if it is gone, and math.MaxInt if it does not say.
func (c *Client) wantedReplicas(ctx context.Context, workload kubeobj.Ref) (int, error) {
	count := func(object metav1.Object, replicas *int32) int {
		if object.GetDeletionTimestamp() != nil {
			return 0
		}
		return int(*replicas)
	}
	switch apps := c.typed.AppsV1(); {
	case workload.Is("Deployment.apps"):
		live, err := apps.Deployments(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
		if err != nil {
			return 0, unlessGone(err)
		}
		return count(live, live.Spec.Replicas), nil
	case workload.Is("StatefulSet.apps"):
		live, err := apps.StatefulSets(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
		if err != nil {
			return 0, unlessGone(err)
		}
		return count(live, live.Spec.Replicas), nil
	}
	return c.wantedByAnyKind(ctx, workload)
}

// wantedByAnyKind asks the scale subresource, and failing that reads spec.replicas.
func (c *Client) wantedByAnyKind(ctx context.Context, workload kubeobj.Ref) (int, error) {
	live, err := c.Get(ctx, workload)
	if err != nil || live == nil || live.GetDeletionTimestamp() != nil {
		return 0, err
	}
	resource, err := c.resourceOf(workload)
	if err != nil {
		return 0, err
	}
	if scale, err := resource.Get(ctx, workload.Name, metav1.GetOptions{}, "scale"); err == nil {
		// A Scale leaves out a count of 0.
		replicas, _, err := unstructured.NestedInt64(scale.Object, "spec", "replicas")
		return int(replicas), err
	}
	if replicas, found, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); found {
		return int(replicas), nil
	}
	return math.MaxInt, nil
}
