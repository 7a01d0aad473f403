package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"slipway/internal/kubeobj"
)

const failureLogLines = 15

// ErrPodExited marks the failure of a rollout in which a new pod has exited.
var ErrPodExited = errors.New("does not stay up")

// Rollout is a DaemonSet as it was before a change, so that its new pods can be judged and the change undone.
type Rollout struct {
	before  *appsv1.DaemonSet
	oldPods []types.UID
}

// BeginRollout starts to track a change to a DaemonSet. It returns nil if that does not exist yet.
func (c *Client) BeginRollout(ctx context.Context, object kubeobj.Object) (*Rollout, error) {
	live, err := c.typed.AppsV1().DaemonSets(object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return nil, unlessGone(err)
	}
	r := &Rollout{before: live}
	pods, err := c.podsOf(ctx, live.Namespace, live.Spec.Selector)
	for _, pod := range pods {
		r.oldPods = append(r.oldPods, pod.UID)
	}
	return r, err
}

// ReplacesPods reports whether the change has reached the pods' template.
func (c *Client) ReplacesPods(ctx context.Context, r *Rollout) (bool, error) {
	live, err := c.typed.AppsV1().DaemonSets(r.before.Namespace).Get(ctx, r.before.Name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	return !equality.Semantic.DeepEqual(live.Spec.Template, r.before.Spec.Template), nil
}

// NewPodsRun returns ErrPodExited, with the end of its log, if a pod that the change made has exited.
func (c *Client) NewPodsRun(ctx context.Context, r *Rollout) error {
	pods, err := c.podsOf(ctx, r.before.Namespace, r.before.Spec.Selector)
	for _, pod := range pods {
		if slices.Contains(r.oldPods, pod.UID) || pod.DeletionTimestamp != nil {
			continue
		}
		for _, container := range pod.Status.ContainerStatuses {
			if container.RestartCount > 0 || container.State.Terminated != nil {
				return fmt.Errorf("%s %w on %s%s", r.before.Name, ErrPodExited, pod.Spec.NodeName, c.lastWords(ctx, pod, container))
			}
		}
	}
	return err
}

// lastWords quotes the log of the container that exited, if that can be read.
func (c *Client) lastWords(ctx context.Context, pod corev1.Pod, container corev1.ContainerStatus) string {
	// The status may be behind the kubelet, which then has no earlier container yet, or has already started the next.
	for _, previous := range []bool{true, false} {
		options := &corev1.PodLogOptions{Container: container.Name, Previous: previous, TailLines: new(int64(failureLogLines))}
		log, err := c.typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
		if text := strings.TrimSpace(string(log)); err == nil && text != "" {
			return "\nthe log of pod " + pod.Name + " ends:\n  | " + strings.ReplaceAll(text, "\n", "\n  | ")
		}
	}
	return ""
}

// UndoRollout puts the earlier template back. Pods that the change has not reached go on running.
func (c *Client) UndoRollout(ctx context.Context, r *Rollout) error {
	daemonSets := c.typed.AppsV1().DaemonSets(r.before.Namespace)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := daemonSets.Get(ctx, r.before.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		live.Spec.Template = r.before.Spec.Template
		_, err = daemonSets.Update(ctx, live, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
}
