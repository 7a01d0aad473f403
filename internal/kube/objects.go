package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"slipway/internal/plan"
)

// Object is a Kubernetes object of any kind.
type Object = *unstructured.Unstructured

// Decode reads a stream of YAML documents.
func Decode(manifest []byte) ([]Object, error) {
	var objects []Object
	decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for {
		object := &unstructured.Unstructured{}
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case len(object.Object) > 0:
			objects = append(objects, object)
		}
	}
}

// Build makes an object whose other fields, such as spec, are those of body: a pointer to a struct, or nil.
func Build(version string, ref Ref, body any) Object {
	object := &unstructured.Unstructured{}
	if body != nil {
		// A struct of plain fields always converts.
		object.Object, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(body)
	}
	object.SetGroupVersionKind(ref.groupKind().WithVersion(version))
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return object
}

// Annotate sets one annotation.
func Annotate(object Object, key, value string) {
	holder := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&holder, key, value)
	object.SetAnnotations(holder.Annotations)
}

// Label sets one label.
func Label(object Object, key, value string) {
	holder := metav1.ObjectMeta{Labels: object.GetLabels()}
	metav1.SetMetaDataLabel(&holder, key, value)
	object.SetLabels(holder.Labels)
}

// As reads the fields of the object that T has.
func As[T any](object Object) (typed T, _ error) {
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
	return typed, err
}

func describe(object Object) string { return RefOf(object).Title() }

// Creation is the change that makes an object anew.
func Creation(object Object) plan.Change { return Mask{}.Changes(nil, object)[0] }

// Revision returns the change, if any, from an object among earlier to this one.
func Revision(earlier []Object, object Object) []plan.Change {
	i := slices.IndexFunc(earlier, func(other Object) bool { return describe(other) == describe(object) })
	if i < 0 {
		return []plan.Change{Creation(object)}
	}
	return Mask{}.Changes(earlier[i], object)
}

// Drift returns what applying the object would change, if anything, by asking the server for a dry run.
func (c *Client) Drift(ctx context.Context, object Object) ([]plan.Change, error) {
	live, err := c.Live(ctx, object)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return []plan.Change{Creation(object)}, nil
	}
	next, err := c.Try(ctx, fieldManager, object)
	if err != nil {
		return nil, err
	}
	return Mask{}.Changes(live, next), nil
}

// Apply makes the object so, taking back any field that was changed by hand.
func (c *Client) Apply(ctx context.Context, object Object) error {
	return c.ApplyAs(ctx, fieldManager, object)
}

// ApplyAs is Apply under another field manager.
func (c *Client) ApplyAs(ctx context.Context, manager string, object Object) error {
	if _, err := c.apply(ctx, object, metav1.ApplyOptions{FieldManager: manager, Force: true}); err != nil {
		return fmt.Errorf("applying %s: %w", describe(object), err)
	}
	return nil
}

// Try returns the object as ApplyAs would leave it, and changes nothing.
func (c *Client) Try(ctx context.Context, manager string, object Object) (Object, error) {
	next, err := c.apply(ctx, object, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return nil, fmt.Errorf("trying %s: %w", describe(object), err)
	}
	return next, nil
}

func (c *Client) apply(ctx context.Context, object Object, options metav1.ApplyOptions) (Object, error) {
	resource, err := c.resource(object)
	if err != nil {
		return nil, err
	}
	return resource.Apply(ctx, object.GetName(), object, options)
}

// Live returns what the cluster holds under the object's name, in its version, or nil. An unknown kind is an error.
func (c *Client) Live(ctx context.Context, object Object) (Object, error) {
	return c.get(ctx, RefOf(object), object.GroupVersionKind().Version)
}

// Get returns nil if there is no such object, or no such kind.
func (c *Client) Get(ctx context.Context, ref Ref) (Object, error) {
	live, err := c.get(ctx, ref)
	if UnknownKind(err) {
		return nil, nil
	}
	return live, err
}

func (c *Client) get(ctx context.Context, ref Ref, version ...string) (live Object, _ error) {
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
func (c *Client) Patch(ctx context.Context, ref Ref, patch string) error {
	resource, err := c.resourceOf(ref)
	if err == nil {
		_, err = resource.Patch(ctx, ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: fieldManager + "-patch"})
	}
	return err
}

// Delete asks for this very object to go. A workload stays until its pods have gone.
func (c *Client) Delete(ctx context.Context, live Object) error {
	options := metav1.NewPreconditionDeleteOptions(string(live.GetUID()))
	if options.PropagationPolicy = new(metav1.DeletePropagationBackground); RefOf(live).Rank() == Workloads {
		options.PropagationPolicy = new(metav1.DeletePropagationForeground)
	}
	resource, err := c.resource(live)
	if err == nil {
		err = resource.Delete(ctx, live.GetName(), *options)
	}
	if unlessGone(err) != nil {
		return fmt.Errorf("deleting %s: %w", describe(live), err)
	}
	return nil
}
