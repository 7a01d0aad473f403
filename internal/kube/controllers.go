package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LeaseRenewed returns when the lease in kube-system was last renewed, by its holder's clock. It is zero if none has ever held it.
func (c *Client) LeaseRenewed(ctx context.Context, name string) (time.Time, error) {
	lease, err := c.typed.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return time.Time{}, unlessGone(err)
	}
	return lease.Spec.RenewTime.Time, nil
}
