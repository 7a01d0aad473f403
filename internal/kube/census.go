package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
)

// Census is what an API holds.
type Census struct {
	// Objects counts by kind, such as Deployment.apps. A kind without objects is left out.
	Objects map[string]int `json:"objects"`
	// Secrets is how many were read from etcd, and so decrypted.
	Secrets int `json:"secretsDecrypted"`
	// Unlisted names the kinds and groups that the API would not list, as when a pod must serve or convert them.
	Unlisted []string `json:"unlisted,omitempty"`
}

// Census counts the objects made before that time. It fails if any of Kubernetes' own kinds cannot be read.
func (c *Client) Census(ctx context.Context, before time.Time) (Census, error) {
	census := Census{Objects: map[string]int{}}
	client, err := metadata.NewForConfig(c.config)
	if err != nil {
		return census, err
	}
	lists, err := c.typed.Discovery().ServerPreferredResources()
	silent, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return census, err
	}
	for group := range silent {
		census.Unlisted = append(census.Unlisted, group.String())
	}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}, lists) {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			if kind.Group == "events.k8s.io" {
				continue // the core group's Events under another name
			}
			switch n, err := countMade(ctx, client, kind.GroupVersion().WithResource(resource.Name), before); {
			case err != nil && scheme.Scheme.Recognizes(kind):
				return census, fmt.Errorf("not every %s can be read: %w", kind.Kind, err)
			case err != nil:
				census.Unlisted = append(census.Unlisted, kind.GroupKind().String())
			case n > 0:
				census.Objects[kind.GroupKind().String()] = n
			}
		}
	}
	slices.Sort(census.Unlisted)
	// Discovery may have left them out, and they are the point.
	if census.Secrets, err = countMade(ctx, client, schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, before); err != nil {
		return census, fmt.Errorf("not every Secret can be read: %w", err)
	}
	return census, nil
}

// countMade asks only for metadata, which the API server takes from each whole object, decrypted.
func countMade(ctx context.Context, client metadata.Interface, resource schema.GroupVersionResource, before time.Time) (n int, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Resource(resource).List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if object.(metav1.Object).GetCreationTimestamp().Time.Before(before) {
			n++
		}
		return nil
	})
	return n, err
}
