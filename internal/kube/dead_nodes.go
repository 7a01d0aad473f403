package kube

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"slipway/internal/kubeobj"
)

// A Node whose kubelet has stopped reporting keeps its pods for minutes, and a DaemonSet's for good.
// That is the node's fault and not the workload's, so workloads are judged on the other nodes.

// deadNodes lists the Nodes whose kubelets have stopped reporting.
func (c *Client) deadNodes(ctx context.Context) ([]string, error) {
	nodes, err := c.Nodes(ctx)
	var dead []string
	for name, live := range nodes {
		isUnknown := func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
		}
		if slices.ContainsFunc(live.Status.Conditions, isUnknown) {
			dead = append(dead, name)
		}
	}
	return dead, err
}

// servesDespiteDeadNodes reports whether a Deployment has rolled out and serves, but for replicas that are on dead nodes
// or that find no room without those.
func (c *Client) servesDespiteDeadNodes(ctx context.Context, d *appsv1.Deployment) (bool, error) {
	want := *d.Spec.Replicas
	if d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < want || d.Status.AvailableReplicas == 0 {
		return false, nil
	}
	dead, err := c.deadNodes(ctx)
	if len(dead) == 0 {
		return false, err
	}
	pods, err := c.podsOf(ctx, d.Namespace, d.Spec.Selector)
	if err != nil {
		return false, err
	}
	stranded := 0
	for _, pod := range pods {
		switch {
		case pod.DeletionTimestamp != nil:
		case slices.Contains(dead, pod.Spec.NodeName) || isUnschedulable(&pod):
			stranded++
		case !isReady(&pod):
			return false, nil
		}
	}
	return stranded > 0, nil
}

func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// daemonRollout is how far a DaemonSet has got, apart from some pods that are excused, such as those on dead nodes.
type daemonRollout struct {
	set *appsv1.DaemonSet
	// excused counts the pods that are not judged.
	excused int
	// live are its other pods, and outdated those among them that have an earlier template.
	live, outdated []corev1.Pod
}

// rolloutWithoutDeadNodes excuses the DaemonSet's pods on dead nodes. It returns nil if there are none.
func (c *Client) rolloutWithoutDeadNodes(ctx context.Context, namespace, name string) (*daemonRollout, error) {
	dead, err := c.deadNodes(ctx)
	if len(dead) == 0 {
		return nil, err
	}
	set, err := c.typed.AppsV1().DaemonSets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessGone(err)
	}
	return c.rolloutWithout(ctx, set, func(pod *corev1.Pod) bool { return slices.Contains(dead, pod.Spec.NodeName) })
}

// rolloutWithout reads the DaemonSet's pods, and leaves out those that are excused. It returns nil if none is.
func (c *Client) rolloutWithout(ctx context.Context, set *appsv1.DaemonSet, isExcused func(*corev1.Pod) bool) (*daemonRollout, error) {
	pods, err := c.podsOf(ctx, set.Namespace, set.Spec.Selector)
	if err != nil {
		return nil, err
	}
	revision, err := c.newestRevision(ctx, set)
	if err != nil {
		return nil, err
	}
	r := &daemonRollout{set: set}
	for _, pod := range pods {
		switch {
		case !metav1.IsControlledBy(&pod, set):
		case isExcused(&pod):
			r.excused++
		case pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] != revision:
			r.outdated = append(r.outdated, pod)
			r.live = append(r.live, pod)
		default:
			r.live = append(r.live, pod)
		}
	}
	if r.excused == 0 {
		return nil, nil
	}
	return r, nil
}

// newestRevision returns the hash that the DaemonSet's up-to-date pods are labelled with.
func (c *Client) newestRevision(ctx context.Context, set *appsv1.DaemonSet) (string, error) {
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(set.Spec.Selector)}
	history, err := c.typed.AppsV1().ControllerRevisions(set.Namespace).List(ctx, options)
	if err != nil {
		return "", err
	}
	var newest appsv1.ControllerRevision
	for _, revision := range history.Items {
		if metav1.IsControlledBy(&revision, set) && revision.Revision > newest.Revision {
			newest = revision
		}
	}
	return newest.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], nil
}

// wanted is how many pods the other nodes should have. A dead node is among the desired ones only if the pods
// tolerate its taint. Otherwise its pod counts as misscheduled.
func (r *daemonRollout) wanted() int {
	return int(r.set.Status.DesiredNumberScheduled) - max(0, r.excused-int(r.set.Status.NumberMisscheduled))
}

// steady reports whether the controller has seen the template, and each of the other nodes has a Ready pod.
func (r *daemonRollout) steady() bool {
	isDown := func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !isReady(&pod) }
	observed := r.set.Status.ObservedGeneration >= r.set.Generation
	return observed && len(r.live) >= r.wanted() && !slices.ContainsFunc(r.live, isDown)
}

// done reports whether each of the other nodes has a Ready pod of the newest template. It is false for nil.
func (r *daemonRollout) done() bool { return r != nil && r.steady() && len(r.outdated) == 0 }

// stalled reports whether the excused pods use up maxUnavailable, so that the controller will replace no other.
func (r *daemonRollout) stalled() bool {
	strategy := r.set.Spec.UpdateStrategy.RollingUpdate
	if strategy == nil || len(r.outdated) == 0 {
		return false
	}
	// A DaemonSet that surges allows none, and must not lose a pod before its successor runs.
	allowed, err := intstr.GetScaledValueFromIntOrPercent(strategy.MaxUnavailable, int(r.set.Status.DesiredNumberScheduled), true)
	return err == nil && allowed > 0 && r.excused >= allowed
}

// runsDespiteDeadNodes reports whether a DaemonSet has pods on dead nodes, and has rolled out on all the others.
func (c *Client) runsDespiteDeadNodes(ctx context.Context, namespace, name string) (bool, error) {
	r, err := c.rolloutWithoutDeadNodes(ctx, namespace, name)
	return r.done(), err
}

// AdvanceRollout does the controller's work for a DaemonSet whose rolling update is stalled by dead nodes:
// once all its other pods are available, it deletes one that is outdated. For any other object it does nothing.
func (c *Client) AdvanceRollout(ctx context.Context, ref kubeobj.Ref) error {
	if !ref.Is("DaemonSet.apps") {
		return nil
	}
	r, err := c.rolloutWithoutDeadNodes(ctx, ref.Namespace, ref.Name)
	if r == nil || !r.stalled() || !r.steady() || int(r.set.Status.NumberAvailable) < r.wanted() {
		return err
	}
	pod := r.outdated[0]
	err = c.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	if err := unlessGone(err); err != nil {
		return fmt.Errorf("replacing pod %s: %w", pod.Name, err)
	}
	return nil
}

// RolledOut is ObjectReady for a wait that follows a change of the object. It also calls AdvanceRollout.
func (c *Client) RolledOut(ctx context.Context, ref kubeobj.Ref) error {
	unready := c.ObjectReady(ctx, ref)
	if unready == nil {
		return nil
	}
	if err := c.AdvanceRollout(ctx, ref); err != nil {
		return err
	}
	return unready
}
