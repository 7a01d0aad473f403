package kube

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"slipway/internal/kubeobj"
)

// Occupants lists what would be deleted with a namespace or the definition of a kind. It leaves out what is
// going anyway, what belongs to another object, and what Kubernetes makes by itself.
func (c *Client) Occupants(ctx context.Context, holder kubeobj.Object) ([]kubeobj.Object, error) {
	resources, namespace, err := c.resourcesIn(holder)
	if err != nil {
		return nil, err
	}
	var found []kubeobj.Object
	for _, resource := range resources {
		list, err := c.dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			if unlessGone(err) != nil {
				return nil, err
			}
			continue
		}
		for i := range list.Items {
			object := &list.Items[i]
			if object.GetDeletionTimestamp() == nil && len(object.GetOwnerReferences()) == 0 && !incidental(kubeobj.RefOf(object)) {
				found = append(found, object)
			}
		}
	}
	return found, nil
}

func (c *Client) resourcesIn(holder kubeobj.Object) (resources []schema.GroupVersionResource, namespace string, _ error) {
	if kubeobj.RefOf(holder).Rank() != kubeobj.Namespaces {
		defined := kubeobj.DefinitionOf(holder).Spec
		mapping, err := c.mapping(schema.GroupKind{Group: defined.Group, Kind: defined.Names.Kind})
		if UnknownKind(err) {
			return nil, "", nil
		}
		if err != nil {
			return nil, "", err
		}
		return []schema.GroupVersionResource{mapping.Resource}, "", nil
	}
	lists, err := c.typed.Discovery().ServerPreferredNamespacedResources()
	if err != nil {
		return nil, "", err
	}
	set, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	for resource := range set {
		resources = append(resources, resource)
	}
	return resources, holder.GetName(), err
}

func incidental(ref kubeobj.Ref) bool {
	return ref.Is("Event", "Event.events.k8s.io", "Lease.coordination.k8s.io", "Endpoints") ||
		slices.Contains([]string{"ServiceAccount default", "ConfigMap kube-root-ca.crt"}, ref.Kind+" "+ref.Name)
}
