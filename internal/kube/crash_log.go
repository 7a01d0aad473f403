package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/kubeobj"
)

// CrashLog returns the end of the log of a container that has exited, in a pod of the workload that is not Ready.
// It returns "" if there is none, or if it cannot be read.
func (c *Client) CrashLog(ctx context.Context, workload kubeobj.Object) string {
	pods, err := c.podsOfWorkload(ctx, workload)
	if err != nil {
		return ""
	}
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			hasExited := container.State.Terminated != nil || container.LastTerminationState.Terminated != nil
			if container.Ready || !hasExited {
				continue
			}
			options := &corev1.PodLogOptions{Container: container.Name, Previous: container.State.Running != nil, TailLines: new(int64(100))}
			log, err := c.typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			if err != nil {
				return ""
			}
			return string(log)
		}
	}
	return ""
}
