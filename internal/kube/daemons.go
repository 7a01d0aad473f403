package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DaemonsRun checks the DaemonSet pods that the Node's network and storage need. A kubelet that has just started may
// renew its lease long before it looks at them, and their status is stale until then, so it is asked too.
func (c *Client) DaemonsRun(ctx context.Context, name string) error {
	pods, err := c.podsOn(ctx, name)
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !criticalDaemon(&pod) })
	if len(pods) == 0 {
		return err
	}
	answer, err := c.typed.CoreV1().RESTClient().Get().Resource("nodes").Name(name).SubResource("proxy").Suffix("pods").DoRaw(ctx)
	var managed corev1.PodList
	if err == nil {
		err = json.Unmarshal(answer, &managed)
	}
	if err != nil {
		return fmt.Errorf("asking the kubelet for its pods: %w", err)
	}
	for _, pod := range pods {
		if !slices.ContainsFunc(managed.Items, func(other corev1.Pod) bool { return other.UID == pod.UID }) {
			return fmt.Errorf("the kubelet has not taken up pod %s/%s", pod.Namespace, pod.Name)
		}
		if !isReady(&pod) {
			return fmt.Errorf("pod %s/%s is critical to the node, and is not Ready", pod.Namespace, pod.Name)
		}
	}
	return nil
}

func criticalDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet" && pod.Spec.PriorityClassName == "system-node-critical"
}
