package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"slipway/internal/kubeobj"
)

// podsOf lists the namespace's pods that a workload's selector matches.
func (c *Client) podsOf(ctx context.Context, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	return c.listPods(ctx, namespace, metav1.FormatLabelSelector(selector))
}

// podsOfWorkload is podsOf for a workload as a manifest has it. It goes by the selector's matchLabels alone.
func (c *Client) podsOfWorkload(ctx context.Context, workload kubeobj.Object) ([]corev1.Pod, error) {
	matchLabels, _, err := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	if err != nil {
		return nil, err
	}
	return c.listPods(ctx, workload.GetNamespace(), labels.FormatLabels(matchLabels))
}

func (c *Client) listPods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error) {
	pods, err := c.typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// unreadyPods describes each pod that the selector matches and that is not Ready.
func (c *Client) unreadyPods(ctx context.Context, namespace string, selector *metav1.LabelSelector) (reasons []string, _ error) {
	pods, err := c.podsOf(ctx, namespace, selector)
	for _, pod := range pods {
		if unready := c.podReady(ctx, &pod); unready != nil {
			reasons = append(reasons, unready.Error())
		}
	}
	return reasons, err
}

// unreadyPodError says why a pod is not Ready.
type unreadyPodError struct {
	pod string
	// state is the reason for which a container waits, or else the pod's phase.
	state string
	// trouble is a claim that cannot bind or the pod's latest warning. It is "" if nothing has gone wrong so far.
	trouble string
}

func (e *unreadyPodError) Error() string {
	if e.trouble == "" {
		return fmt.Sprintf("pod %s is %s", e.pod, e.state)
	}
	return fmt.Sprintf("pod %s is %s: %s", e.pod, e.state, e.trouble)
}

// podReady returns nil for a Ready pod, and otherwise an *unreadyPodError.
func (c *Client) podReady(ctx context.Context, pod *corev1.Pod) error {
	if isReady(pod) {
		return nil
	}
	unready := &unreadyPodError{pod: pod.Name, state: string(pod.Status.Phase), trouble: c.unboundClaim(ctx, pod)}
	for _, container := range pod.Status.ContainerStatuses {
		if container.State.Waiting != nil {
			unready.state = container.State.Waiting.Reason
		}
	}
	if unready.trouble == "" {
		unready.trouble = c.latestWarning(ctx, pod)
	}
	return unready
}

// latestWarning returns the message of the pod's latest warning, or "" if it has none or they cannot be read.
func (c *Client) latestWarning(ctx context.Context, pod *corev1.Pod) string {
	warnings := fields.Set{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}.String()
	events, err := c.typed.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: warnings})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}
