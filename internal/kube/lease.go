package kube

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// Tenure returns the leader, or "" if there is none, and the time from its taking the lease to its latest renewal.
func (c *Client) Tenure(ctx context.Context, namespace, name string) (holder string, tenure time.Duration, _ error) {
	lease, err := c.typed.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", 0, unlessGone(err)
	}
	spec := lease.Spec
	if spec.HolderIdentity == nil || spec.AcquireTime == nil || spec.RenewTime == nil {
		return "", 0, nil
	}
	return *spec.HolderIdentity, spec.RenewTime.Sub(spec.AcquireTime.Time), nil
}

// ReleaseLease frees the lease for the next candidate, as its holder would on a clean stop. It fails if the holder has changed.
func (c *Client) ReleaseLease(ctx context.Context, namespace, name, holder string) error {
	leases := c.typed.CoordinationV1().Leases(namespace)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity == "" {
			return unlessGone(err)
		}
		if *lease.Spec.HolderIdentity != holder {
			return fmt.Errorf("the lease %s has just passed to %s", name, *lease.Spec.HolderIdentity)
		}
		lease.Spec.HolderIdentity = new("")
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
}
