package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// Drift returns what applying the object would change, if anything, by asking the server for a dry run.
func (c *Client) Drift(ctx context.Context, object kubeobj.Object) ([]plan.Change, error) {
	live, err := c.Live(ctx, object)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return []plan.Change{kubeobj.Creation(object)}, nil
	}
	next, err := c.Try(ctx, fieldManager, object)
	if err != nil {
		return nil, err
	}
	return kubeobj.Mask{}.Changes(live, next), nil
}

// Apply applies the object on the server side, taking back any field that was changed by hand.
func (c *Client) Apply(ctx context.Context, object kubeobj.Object) error {
	return c.ApplyAs(ctx, fieldManager, object)
}

// ApplyAs is Apply under another field manager.
func (c *Client) ApplyAs(ctx context.Context, manager string, object kubeobj.Object) error {
	if _, err := c.apply(ctx, object, metav1.ApplyOptions{FieldManager: manager, Force: true}); err != nil {
		return fmt.Errorf("applying %s: %w", kubeobj.Title(object), err)
	}
	return nil
}

// Try returns the object as ApplyAs would leave it, and changes nothing.
func (c *Client) Try(ctx context.Context, manager string, object kubeobj.Object) (kubeobj.Object, error) {
	next, err := c.apply(ctx, object, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return nil, fmt.Errorf("trying %s: %w", kubeobj.Title(object), err)
	}
	return next, nil
}

func (c *Client) apply(ctx context.Context, object kubeobj.Object, options metav1.ApplyOptions) (kubeobj.Object, error) {
	resource, err := c.resource(object)
	if err != nil {
		return nil, err
	}
	return resource.Apply(ctx, object.GetName(), object, options)
}

// Live returns what the cluster holds under the object's name, in its version, or nil. An unknown kind is an error.
func (c *Client) Live(ctx context.Context, object kubeobj.Object) (kubeobj.Object, error) {
	return c.get(ctx, kubeobj.RefOf(object), object.GroupVersionKind().Version)
}

// Get returns the object, or nil if there is no such object, or no such kind.
func (c *Client) Get(ctx context.Context, ref kubeobj.Ref) (kubeobj.Object, error) {
	live, err := c.get(ctx, ref)
	if UnknownKind(err) {
		return nil, nil
	}
	return live, err
}

func (c *Client) get(ctx context.Context, ref kubeobj.Ref, version ...string) (live kubeobj.Object, _ error) {
	resource, err := c.resourceOf(ref, version...)
	if err == nil {
		live, err = resource.Get(ctx, ref.Name, metav1.GetOptions{})
	}
	if unlessGone(err) != nil {
		return nil, fmt.Errorf("reading %s: %w", ref.Title(), err)
	}
	return live, nil
}

// Patch merges JSON into the object, apart from the fields that slipway applies.
func (c *Client) Patch(ctx context.Context, ref kubeobj.Ref, patch string) error {
	resource, err := c.resourceOf(ref)
	if err == nil {
		_, err = resource.Patch(ctx, ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: fieldManager + "-patch"})
	}
	return err
}

// Delete deletes the object, if it still has the same UID. A workload stays until its pods have gone.
func (c *Client) Delete(ctx context.Context, live kubeobj.Object) error {
	options := metav1.NewPreconditionDeleteOptions(string(live.GetUID()))
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	if kubeobj.RefOf(live).Rank() == kubeobj.Workloads {
		options.PropagationPolicy = new(metav1.DeletePropagationForeground)
	}
	resource, err := c.resource(live)
	if err == nil {
		err = resource.Delete(ctx, live.GetName(), *options)
	}
	if unlessGone(err) != nil {
		return fmt.Errorf("deleting %s: %w", kubeobj.Title(live), err)
	}
	return nil
}
