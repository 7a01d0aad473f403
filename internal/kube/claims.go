package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// unboundClaim says which of a pending pod's claims cannot bind and why, or returns "". The pod's own events name neither.
func (c *Client) unboundClaim(ctx context.Context, pod *corev1.Pod) string {
	if pod.Status.Phase != corev1.PodPending {
		return ""
	}
	for _, ref := range claimsOf(pod) {
		claim, err := c.typed.CoreV1().PersistentVolumeClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return "its claim " + ref.Name + " does not exist"
		}
		if err != nil || claim.Status.Phase != corev1.ClaimPending {
			continue
		}
		event := c.latestEvent(ctx, claim)
		switch {
		case event == nil:
			return "its claim " + ref.Name + " is not bound"
		case event.Reason != "WaitForFirstConsumer" && event.Reason != "WaitForPodScheduled":
			return "its claim " + ref.Name + " is not bound: " + event.Message
		}
		// The claim waits for the pod, so the cause is the pod's.
	}
	return ""
}

// latestEvent returns the claim's latest warning, or else its latest event, or nil.
// A warning counts first, since a provisioner announces a new attempt after each failure.
func (c *Client) latestEvent(ctx context.Context, claim *corev1.PersistentVolumeClaim) *corev1.Event {
	about := fields.OneTermEqualSelector("involvedObject.uid", string(claim.UID)).String()
	list, err := c.typed.CoreV1().Events(claim.Namespace).List(ctx, metav1.ListOptions{FieldSelector: about})
	if err != nil || len(list.Items) == 0 {
		return nil
	}
	events := list.Items
	warnings := slices.DeleteFunc(slices.Clone(events), func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning })
	if len(warnings) > 0 {
		events = warnings
	}
	return new(slices.MaxFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }))
}
