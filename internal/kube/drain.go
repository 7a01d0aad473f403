package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"slipway/internal/kubeobj"
)

// ErrUnmanaged is a pod that no controller would make again.
var ErrUnmanaged = errors.New("no controller would replace it")

// Uncordon lifts slipway's own cordon.
func (c *Client) Uncordon(ctx context.Context, name string) error {
	return c.editNode(ctx, name, func(node *kubeobj.Node) bool {
		ours := kubeobj.Cordoned(node)
		delete(node.Annotations, kubeobj.CordonAnnotation)
		node.Spec.Unschedulable = false
		return ours
	})
}

// evicting lets one drain at a time count ready pods and evict them, so that each sees what the others have evicted.
var evicting sync.Mutex

// Drain cordons the Node and asks for each of its pods to be evicted. It returns nil once none is left, and otherwise
// what holds each back, so it is called until then. While one pod is unmanaged, it touches nothing.
// A Node that is gone or not Ready is left alone: its pods serve nobody, and would never be seen to stop.
// peers are the nodes that may be drained at the same time.
func (c *Client) Drain(ctx context.Context, name string, peers ...string) error {
	node, err := c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil || kubeobj.NodeReady(node) != nil {
		return unlessGone(err)
	}
	if _, err := c.evictable(ctx, node); err != nil {
		return err
	}
	err = c.editNode(ctx, name, func(node *kubeobj.Node) bool {
		open := !node.Spec.Unschedulable
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, kubeobj.CordonAnnotation, "true")
		node.Spec.Unschedulable = true
		return open
	})
	if err != nil {
		return err
	}
	evicting.Lock()
	defer evicting.Unlock()
	pods, err := c.evictable(ctx, node)
	if err != nil {
		return err
	}
	pass := drainPass{podIndex: c.newPodIndex(), node: name, peers: peers}
	if slices.ContainsFunc(pods, serving) {
		if pass.records, err = c.recordEvictions(ctx, name, pods, pass.podIndex); err != nil {
			return err
		}
	}
	var left []error
	for _, pod := range pods {
		why := pass.keepLastReplica(ctx, pod)
		if why == nil {
			why = c.evict(ctx, pod)
		}
		if errors.Is(why, errStopping) {
			pass.noteEviction(pod)
		}
		left = append(left, fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, why))
	}
	return errors.Join(left...)
}

func (c *Client) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", node).String()
	list, err := c.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: onNode})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// evictable is podsToEvict, with ErrUnmanaged for each pod that is so.
func (c *Client) evictable(ctx context.Context, node *kubeobj.Node) ([]*corev1.Pod, error) {
	pods, err := c.podsToEvict(ctx, node)
	for _, pod := range pods {
		if unmanaged(pod) {
			err = errors.Join(err, fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, ErrUnmanaged))
		}
	}
	return pods, err
}

// podsToEvict leaves out the pods that belong to the node itself, and those that have ended.
func (c *Client) podsToEvict(ctx context.Context, node *kubeobj.Node) ([]*corev1.Pod, error) {
	all, err := c.podsOn(ctx, node.Name)
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for i := range all {
		pod := &all[i]
		owner := metav1.GetControllerOf(pod)
		switch {
		case ended(pod), pod.Annotations[corev1.MirrorPodAnnotationKey] != "":
		case owner != nil && owner.Kind == "DaemonSet", outlivesCordon(pod, node):
		default:
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

// unmanaged reports whether evicting the pod would lose it.
// A check's pods do not count. They outlive it by seconds, and a killed one's by minutes.
func unmanaged(pod *corev1.Pod) bool {
	return metav1.GetControllerOf(pod) == nil && pod.DeletionTimestamp == nil && pod.Labels[smokeLabel] == ""
}

var errStopping = errors.New("it is stopping")

// evict always says why the pod is still there.
func (c *Client) evict(ctx context.Context, pod *corev1.Pod) error {
	stopping := errStopping
	if len(pod.Finalizers) > 0 {
		stopping = fmt.Errorf("%w, and has the finalizers %s", errStopping, strings.Join(pod.Finalizers, ", "))
	}
	if pod.DeletionTimestamp != nil {
		return stopping
	}
	// The typed client would sit out each refusal's Retry-After ten times.
	err := c.typed.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
		}).Do(ctx).Error()
	if cause, budget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); budget {
		return errors.New(cause.Message)
	}
	if unlessGone(err) != nil {
		return err
	}
	return stopping
}

// outlivesCordon reports whether the pod came after the Node was cordoned, and would come back however often it were evicted.
func outlivesCordon(pod *corev1.Pod, node *kubeobj.Node) bool {
	i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	if i < 0 || node.Spec.Taints[i].TimeAdded == nil || pod.CreationTimestamp.Before(node.Spec.Taints[i].TimeAdded) ||
		pod.DeletionTimestamp != nil {
		return false
	}
	return namesItsNode(pod) || slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Operator == corev1.TolerationOpExists && (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) &&
			(t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}
