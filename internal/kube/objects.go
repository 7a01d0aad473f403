package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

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

func describe(object Object) string {
	return object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName())
}

// Creation is the change that makes an object anew.
func Creation(object Object) plan.Change {
	return plan.Change{Action: plan.Create, Subject: describe(object), Diff: plan.Diff("", stableYAML(object))}
}

// Revision returns the change, if any, from an object among earlier to this one.
func Revision(earlier []Object, object Object) []plan.Change {
	i := slices.IndexFunc(earlier, func(other Object) bool { return describe(other) == describe(object) })
	if i < 0 {
		return []plan.Change{Creation(object)}
	}
	return update(earlier[i], object)
}

func update(from, to Object) []plan.Change {
	if before, after := stableYAML(from), stableYAML(to); before != after {
		return []plan.Change{{Action: plan.Update, Subject: describe(to), Diff: plan.Diff(before, after)}}
	}
	return nil
}

// Drift returns what applying the object would change, if anything, by asking the server for a dry run.
func (c *Client) Drift(ctx context.Context, object Object) ([]plan.Change, error) {
	resource, err := c.resource(object)
	if err != nil {
		return nil, err
	}
	live, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return []plan.Change{Creation(object)}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", describe(object), err)
	}
	next, err := resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return nil, fmt.Errorf("trying %s: %w", describe(object), err)
	}
	return update(live, next), nil
}

// Apply makes the object so, taking back any field that was changed by hand.
func (c *Client) Apply(ctx context.Context, object Object) error {
	resource, err := c.resource(object)
	if err == nil {
		_, err = resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	}
	if err != nil {
		return fmt.Errorf("applying %s: %w", describe(object), err)
	}
	return nil
}

func (c *Client) resource(object Object) (dynamic.ResourceInterface, error) {
	kind := object.GroupVersionKind()
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		c.mapper.Reset()
		return nil, err
	}
	return c.dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace()), nil
}

// stableYAML renders an object without the fields that change by themselves.
func stableYAML(object Object) string {
	object = object.DeepCopy()
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "deployment.kubernetes.io/revision")
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
	unstructured.RemoveNestedField(object.Object, "status")
	// What was decoded from JSON always encodes.
	text, _ := yaml.Marshal(object.Object)
	return string(text)
}

// Rejected reports whether the server found a request wrong in itself, so that repeating it is useless.
func Rejected(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) }
