package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kubeobj"
)

// Healthy returns nil once a Deployment or DaemonSet has rolled out, and for objects that have no health of their own.
// Neither kind is judged on a dead node. managed names the nodes that slipway manages.
func (c *Client) Healthy(ctx context.Context, object kubeobj.Object, managed []string) error {
	switch object.GetKind() {
	case "Deployment":
		return c.deploymentHealthy(ctx, object)
	case "DaemonSet":
		return c.daemonSetHealthy(ctx, object, managed)
	}
	return nil
}

func (c *Client) deploymentHealthy(ctx context.Context, object kubeobj.Object) error {
	d, err := c.typed.AppsV1().Deployments(object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	available, want := d.Status.AvailableReplicas, *d.Spec.Replicas
	updated := d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedReplicas >= want && d.Status.Replicas == want
	if updated && available >= want {
		return nil
	}
	if serves, err := c.servesDespiteDeadNodes(ctx, d); serves || err != nil {
		return err
	}
	return c.explainUnavailable(ctx, object, d.Spec.Selector, available, want)
}

// daemonSetHealthy also excuses an unready pod on a node that slipway does not manage, since no apply could repair it.
func (c *Client) daemonSetHealthy(ctx context.Context, object kubeobj.Object, managed []string) error {
	set, err := c.typed.AppsV1().DaemonSets(object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	// Its pods count as available only after minReadySeconds, which paces a rollout. They serve once they are Ready.
	ready, want := set.Status.NumberReady, set.Status.DesiredNumberScheduled
	updated := set.Status.ObservedGeneration >= set.Generation && set.Status.UpdatedNumberScheduled >= want
	if updated && ready >= want {
		return nil
	}
	dead, err := c.deadNodes(ctx)
	if err != nil {
		return err
	}
	rollout, err := c.rolloutWithout(ctx, set, func(pod *corev1.Pod) bool {
		node := pod.Spec.NodeName
		isUnmanaged := node != "" && !slices.Contains(managed, node)
		return slices.Contains(dead, node) || isUnmanaged && !isReady(pod)
	})
	if err != nil || rollout.done() {
		return err
	}
	return c.explainUnavailable(ctx, object, set.Spec.Selector, ready, want)
}

// explainUnavailable returns the error for a workload that lacks replicas, with the trouble of each pod that is not Ready.
func (c *Client) explainUnavailable(ctx context.Context, workload kubeobj.Object, selector *metav1.LabelSelector, available, want int32) error {
	reasons, err := c.unreadyPods(ctx, workload.GetNamespace(), selector)
	if err != nil {
		return err
	}
	count := fmt.Sprintf("%s has %d of %d replicas available", kubeobj.Title(workload), available, want)
	return errors.New(strings.Join(append([]string{count}, reasons...), "; "))
}

// PodsReady returns nil once every pod of a Deployment or a DaemonSet is Ready, on a Node that exists.
// Unlike Healthy, it does not rest on what the controller manager last counted.
func (c *Client) PodsReady(ctx context.Context, object kubeobj.Object) error {
	pods, err := c.podsOfWorkload(ctx, object)
	if err != nil {
		return err
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if err := c.podReady(ctx, &pod); err != nil {
			return err
		}
		if nodes[pod.Spec.NodeName] == nil {
			return fmt.Errorf("pod %s is on %s, which is gone", pod.Name, pod.Spec.NodeName)
		}
	}
	return nil
}
