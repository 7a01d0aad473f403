package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"slipway/internal/kubeobj"
)

// Nodes returns every Node by name.
func (c *Client) Nodes(ctx context.Context) (map[string]*kubeobj.Node, error) {
	list, err := c.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	nodes := map[string]*kubeobj.Node{}
	for i := range list.Items {
		nodes[list.Items[i].Name] = &list.Items[i]
	}
	return nodes, nil
}

// Untaint removes the Node's taints with the key.
func (c *Client) Untaint(ctx context.Context, name, key string) error {
	return c.editNode(ctx, name, func(node *kubeobj.Node) bool {
		tainted := kubeobj.Tainted(node, key)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
		return tainted
	})
}

// editNode saves the Node if edit changes it. One that is gone is no error.
func (c *Client) editNode(ctx context.Context, name string, edit func(*kubeobj.Node) (changed bool)) error {
	nodes := c.typed.CoreV1().Nodes()
	return unlessGone(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err == nil && edit(node) {
			_, err = nodes.Update(ctx, node, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		return err
	}))
}

// DeleteNode deletes the Node, if there is one.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	return unlessGone(c.typed.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
}

// HeardFrom returns the Node if its kubelet has renewed its lease since the time, which is by the node's own clock.
func (c *Client) HeardFrom(ctx context.Context, name string, since time.Time) (*kubeobj.Node, error) {
	lease, err := c.typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Time.Before(since) {
		return nil, errors.New("its kubelet has not reached the API since it started")
	}
	return c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}
