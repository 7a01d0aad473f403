package kube

import (
	"path"
	"strings"
)

// Ref names an object.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf names the object.
func RefOf(object Object) Ref {
	return Ref{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

// String is what --allow-remove takes, as in namespace/team or persistentvolumeclaim/team/data.
func (r Ref) String() string { return path.Join(strings.ToLower(r.Kind), r.Namespace, r.Name) }
