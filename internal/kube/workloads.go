package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"slipway/internal/kubeobj"
)

// Healthy returns nil once a Deployment or DaemonSet has rolled out, and for objects that have no health of their own.
// A DaemonSet is judged only on the nodes that slipway manages, since no apply could mend it on the others.
// Neither kind is judged on a dead node.
func (c *Client) Healthy(ctx context.Context, object kubeobj.Object, managed []string) error {
	var done bool
	var available, want int32
	var selector *metav1.LabelSelector
	var despiteDeadNodes func() (bool, error)
	apps := c.typed.AppsV1()
	namespace := object.GetNamespace()
	switch object.GetKind() {
	case "Deployment":
		d, err := apps.Deployments(namespace).Get(ctx, object.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		available = d.Status.AvailableReplicas
		want = *d.Spec.Replicas
		selector = d.Spec.Selector
		done = d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedReplicas >= want && d.Status.Replicas == want
		despiteDeadNodes = func() (bool, error) { return c.servesDespiteDeadNodes(ctx, d) }
	case "DaemonSet":
		d, err := apps.DaemonSets(namespace).Get(ctx, object.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		// Its pods count as available only after minReadySeconds, which paces a rollout. They serve once they are Ready.
		available = d.Status.NumberReady
		want = d.Status.DesiredNumberScheduled
		selector = d.Spec.Selector
		done = d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedNumberScheduled >= want
		despiteDeadNodes = func() (bool, error) { return c.runsDespiteDeadNodes(ctx, namespace, d.Name) }
		if available < want {
			unready, err := c.unreadyPods(ctx, namespace, selector)
			if err != nil {
				return err
			}
			for _, pod := range unready {
				if pod.node != "" && !slices.Contains(managed, pod.node) {
					want--
				}
			}
		}
	default:
		return nil
	}
	if done && available >= want {
		return nil
	}
	if healthy, err := despiteDeadNodes(); healthy || err != nil {
		return err
	}
	reasons := []string{fmt.Sprintf("%s has %d of %d replicas available", kubeobj.Title(object), available, want)}
	unready, err := c.unreadyPods(ctx, object.GetNamespace(), selector)
	if err != nil {
		return err
	}
	for _, pod := range unready {
		reasons = append(reasons, pod.reason)
	}
	return fmt.Errorf("%s", strings.Join(reasons, "; "))
}

// PodsReady returns nil once every pod of a Deployment or a DaemonSet is Ready, on a Node that exists.
// Unlike Healthy, it does not rest on what the controller manager last counted.
func (c *Client) PodsReady(ctx context.Context, object kubeobj.Object) error {
	selector, _, err := unstructured.NestedStringMap(object.Object, "spec", "selector", "matchLabels")
	if err != nil {
		return err
	}
	pods, err := c.typed.CoreV1().Pods(object.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(selector)})
	if err != nil {
		return err
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := c.podReady(ctx, &pod); err != nil {
			return err
		}
		if nodes[pod.Spec.NodeName] == nil {
			return fmt.Errorf("pod %s is on %s, which is gone", pod.Name, pod.Spec.NodeName)
		}
	}
	return nil
}

type unreadyPod struct{ node, reason string }

func (c *Client) unreadyPods(ctx context.Context, namespace string, selector *metav1.LabelSelector) (unready []unreadyPod, _ error) {
	pods, err := c.podsOf(ctx, namespace, selector)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if err := c.podReady(ctx, &pod); err != nil {
			unready = append(unready, unreadyPod{pod.Spec.NodeName, err.Error()})
		}
	}
	return unready, nil
}

// podReady returns nil for a Ready pod, and otherwise its state with its latest warning.
func (c *Client) podReady(ctx context.Context, pod *corev1.Pod) error {
	if isReady(pod) {
		return nil
	}
	state := string(pod.Status.Phase)
	for _, container := range pod.Status.ContainerStatuses {
		if container.State.Waiting != nil {
			state = container.State.Waiting.Reason
		}
	}
	if claim := c.unboundClaim(ctx, pod); claim != "" {
		return fmt.Errorf("pod %s is %s: %s", pod.Name, state, claim)
	}
	warnings := fields.Set{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}.String()
	events, err := c.typed.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: warnings})
	if err == nil && len(events.Items) > 0 {
		state += ": " + events.Items[len(events.Items)-1].Message
	}
	return fmt.Errorf("pod %s is %s", pod.Name, state)
}
