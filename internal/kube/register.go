package kube

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"slipway/internal/kubeobj"
)

// Register creates or updates the Node.
func (c *Client) Register(ctx context.Context, r kubeobj.Registration) error {
	nodes := c.typed.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := nodes.Get(ctx, r.Name, metav1.GetOptions{})
		if err == nil && r.ProviderID != "" && live.Spec.ProviderID != "" && live.Spec.ProviderID != r.ProviderID {
			// The ID cannot be edited, and this Node is that of a machine which has gone.
			if err = c.DeleteNode(ctx, r.Name); err == nil {
				return apierrors.NewConflict(corev1.Resource("nodes"), r.Name, errors.New("it is another machine's"))
			}
		}
		switch {
		case apierrors.IsNotFound(err):
			// A kubelet sets these only when it registers, which it does once in its life.
			blank := &kubeobj.Node{ObjectMeta: metav1.ObjectMeta{
				Name:        r.Name,
				Labels:      map[string]string{corev1.LabelHostname: r.Name},
				Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
			}}
			// A kubelet admits static pods against this until its first report, and never retries one that did not fit.
			blank.Status.Capacity = corev1.ResourceList{
				corev1.ResourcePods:   resource.MustParse("110"),
				corev1.ResourceCPU:    resource.MustParse("2"),
				corev1.ResourceMemory: resource.MustParse("2Gi"),
			}
			blank.Status.Allocatable = blank.Status.Capacity
			_, err = nodes.Create(ctx, r.Onto(blank), metav1.CreateOptions{FieldManager: fieldManager})
		case err == nil:
			_, err = nodes.Update(ctx, r.Onto(live), metav1.UpdateOptions{FieldManager: fieldManager})
		}
		return err
	})
}
