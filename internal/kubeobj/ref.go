package kubeobj

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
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

// Refs names the objects.
func Refs(objects []Object) []Ref {
	var refs []Ref
	for _, object := range objects {
		refs = append(refs, RefOf(object))
	}
	return refs
}

// Namespace names a namespace.
func Namespace(name string) Ref { return Ref{Kind: "Namespace", Name: name} }

// String is what --allow-remove takes, as in namespace/team or persistentvolumeclaim/team/data.
func (r Ref) String() string { return path.Join(strings.ToLower(r.Kind), r.Namespace, r.Name) }

// Title names the object in plans and errors, as in "Deployment team/web".
func (r Ref) Title() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

// GroupKind returns the API group and kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Is compares the kind, which is written as in Job.batch.
func (r Ref) Is(kinds ...string) bool { return slices.Contains(kinds, r.GroupKind().String()) }

// ConstraintTemplate is Gatekeeper's way to define a kind.
const ConstraintTemplate = "ConstraintTemplate.templates.gatekeeper.sh"

// HoldsObjects reports whether deleting the object takes others with it, whoever made them.
func (r Ref) HoldsObjects() bool { return r.Rank() <= Definitions || r.Is(ConstraintTemplate) }

// HoldsData reports whether deleting the object takes other objects, or a volume's data, with it.
func (r Ref) HoldsData() bool {
	return r.HoldsObjects() || r.Is("PersistentVolumeClaim", "PersistentVolume")
}

// Rank is the order in which objects are applied.
type Rank int

// The ranks.
const (
	Namespaces Rank = iota
	Definitions
	Settings
	Workloads
	// Extensions send requests to workloads.
	Extensions
	Custom
)

// builtInGroups are the API groups that Kubernetes itself serves. A test compares them with client-go's.
var builtInGroups = []string{
	"", "admissionregistration.k8s.io", "apps", "authentication.k8s.io", "authorization.k8s.io", "autoscaling", "batch",
	"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "extensions",
	"flowcontrol.apiserver.k8s.io", "internal.apiserver.k8s.io", "lifecycle.k8s.io", "networking.k8s.io", "node.k8s.io",
	"policy", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
	"storagemigration.k8s.io",
}

// Rank is that of the object's kind.
func (r Ref) Rank() Rank {
	switch {
	case r.Is("Namespace"):
		return Namespaces
	case r.Is("CustomResourceDefinition.apiextensions.k8s.io"):
		return Definitions
	case r.Is("Pod", "ReplicationController") || r.Group == "apps" || r.Group == "batch":
		return Workloads
	case r.Group == "admissionregistration.k8s.io" || r.Group == "apiregistration.k8s.io":
		return Extensions
	case slices.Contains(builtInGroups, r.Group):
		return Settings
	}
	return Custom
}

// Definition is what a CustomResourceDefinition defines.
type Definition struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind string `json:"kind"`
		} `json:"names"`
	} `json:"spec"`
}

// DefinitionOf returns the kind that a valid CustomResourceDefinition or ConstraintTemplate defines, else the zero value.
func DefinitionOf(object Object) (definition Definition) {
	switch ref := RefOf(object); {
	case ref.Rank() == Definitions:
		definition, _ = As[Definition](object)
	case ref.Is(ConstraintTemplate):
		definition.Spec.Group = "constraints.gatekeeper.sh"
		definition.Spec.Scope = "Cluster"
		definition.Spec.Names.Kind, _, _ = unstructured.NestedString(object.Object, "spec", "crd", "spec", "names", "kind")
	}
	return definition
}

// Defines reports whether the object is of the defined kind.
func (d Definition) Defines(ref Ref) bool {
	return d.Spec.Group == ref.Group && d.Spec.Names.Kind == ref.Kind
}

// LocalClaim is a bound claim whose data is on a node's own disk.
type LocalClaim struct {
	Ref
	Volume string
	// Unsure is set where nothing shows which of several nodes has the data.
	Unsure bool
}
