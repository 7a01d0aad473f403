package kube

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"slipway/internal/kubeobj"
)

// discoveryRest keeps many objects of an unknown kind from each listing the API's kinds again.
const discoveryRest = 200 * time.Millisecond

func (c *Client) mapping(kind schema.GroupKind, version ...string) (*meta.RESTMapping, error) {
	mapping, err := c.mapper.RESTMapping(kind, version...)
	if err == nil {
		return mapping, nil
	}
	c.discovering.Lock()
	defer c.discovering.Unlock()
	if time.Since(c.discovered) > discoveryRest {
		c.mapper.Reset()
		defer func() { c.discovered = time.Now() }()
	}
	return c.mapper.RESTMapping(kind, version...)
}

func (c *Client) resource(object kubeobj.Object) (dynamic.ResourceInterface, error) {
	return c.resourceOf(kubeobj.RefOf(object), object.GroupVersionKind().Version)
}

func (c *Client) resourceOf(ref kubeobj.Ref, version ...string) (dynamic.ResourceInterface, error) {
	mapping, err := c.mapping(ref.GroupKind(), version...)
	switch {
	case err != nil:
		return nil, err
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		return c.dynamic.Resource(mapping.Resource), nil
	}
	return c.dynamic.Resource(mapping.Resource).Namespace(ref.Namespace), nil
}

// Place drops the namespace of a ref whose kind is known to have none.
func (c *Client) Place(ref kubeobj.Ref) kubeobj.Ref {
	if mapping, err := c.mapping(ref.GroupKind()); err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot {
		ref.Namespace = ""
	}
	return ref
}
