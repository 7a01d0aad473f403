package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kubeobj"
)

// Create makes an object only if there is none of its name.
func (c *Client) Create(ctx context.Context, object kubeobj.Object) error {
	resource, err := c.resource(object)
	if err == nil {
		_, err = resource.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager + "-patch"})
	}
	if err != nil {
		return fmt.Errorf("creating %s: %w", kubeobj.Title(object), err)
	}
	return nil
}

// Overtaken reports whether a conditional write failed because someone else had made, changed or deleted the object.
func Overtaken(err error) bool {
	return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) && MissingNamespace(err) == ""
}
