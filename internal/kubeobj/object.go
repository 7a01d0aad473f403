// Package kubeobj builds, compares and prints Kubernetes objects. It does no I/O; package kube is the API client.
package kubeobj

import (
	"bytes"
	"errors"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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
	object.SetGroupVersionKind(ref.GroupKind().WithVersion(version))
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

// Title names the object in plans and errors, as in "Deployment team/web".
func Title(object Object) string { return RefOf(object).Title() }

// Creation is the change that makes an object anew.
func Creation(object Object) plan.Change { return Mask{}.Changes(nil, object)[0] }

// Revision returns the change, if any, from an object among earlier to this one.
func Revision(earlier []Object, object Object) []plan.Change {
	i := slices.IndexFunc(earlier, func(other Object) bool { return Title(other) == Title(object) })
	if i < 0 {
		return []plan.Change{Creation(object)}
	}
	return Mask{}.Changes(earlier[i], object)
}
