package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kubeobj"
)

// Names lists the objects of the ref's kind in its namespace. It is never nil without an error.
func (c *Client) Names(ctx context.Context, kind kubeobj.Ref) ([]string, error) {
	resource, err := c.resourceOf(kind)
	if err != nil {
		return nil, err
	}
	list, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	names := []string{}
	for _, object := range list.Items {
		names = append(names, object.GetName())
	}
	return names, nil
}
