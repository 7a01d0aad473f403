package kube

import (
	"context"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodsOf lists those of this very Job, and not of an earlier one with its name.
func (c *Client) PodsOf(ctx context.Context, job *batchv1.Job) ([]corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: batchv1.ControllerUidLabel + "=" + string(job.UID)}
	list, err := c.typed.CoreV1().Pods(job.Namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// LogTail returns the last lines that the pod's only container wrote, or why they cannot be read.
func (c *Client) LogTail(ctx context.Context, pod *corev1.Pod, lines int64) string {
	out, err := c.typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: &lines}).DoRaw(ctx)
	if err != nil {
		return "(the log cannot be read: " + err.Error() + ")"
	}
	return strings.TrimSpace(string(out))
}
