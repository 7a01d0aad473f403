package kube

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ControllersLead returns a check that succeeds once a controller manager has renewed its lease since the first call,
// or where none has ever held one. No clocks are compared.
func ControllersLead() func(context.Context, *Client) error {
	var first time.Time
	return func(ctx context.Context, c *Client) error {
		lease, err := c.typed.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, "kube-controller-manager", metav1.GetOptions{})
		if err != nil || lease.Spec.RenewTime == nil {
			return unlessGone(err)
		}
		if first.IsZero() {
			first = lease.Spec.RenewTime.Time
		}
		if lease.Spec.RenewTime.Time.Equal(first) {
			return errors.New("its lease has not been renewed")
		}
		return nil
	}
}
