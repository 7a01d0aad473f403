//go:build linux

package main

import (
	"context"
	_ "embed"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

var (
	//go:embed coredns.yaml
	corednsManifest string
	//go:embed crd.yaml
	crdManifest string
)

func (n *node) deployCharts(ctx context.Context) error {
	if n.cfg.on("disable-apiserver") {
		return nil
	}
	coredns := strings.NewReplacer("$IMAGE", n.payload.CoreDNS, "$ADDRESS", n.settings["cluster-dns"], "$DOMAIN", n.settings["cluster-domain"]).Replace(corednsManifest)
	policies := "abort, reinstall"
	if knowsRetry() {
		policies += ", retry"
	}
	err := until(ctx, "the bundled charts", func(ctx context.Context) error {
		if err := n.deploy(ctx, strings.ReplaceAll(crdManifest, "$POLICIES", policies), true); err != nil {
			return err
		}
		if err := n.deploy(ctx, coredns, !slices.Contains(n.cfg.items("disable"), "rke2-coredns")); err != nil {
			return err
		}
		if err := n.admin.get(ctx, helmPath+"helmchartconfigs", nil); err != nil {
			return err
		}
		return n.deployHelmCharts(ctx)
	})
	repeat(ctx, "reconciling the charts", n.reconcileCharts)
	seen := watched{}
	repeat(ctx, "applying manifests", func(ctx context.Context) error {
		return seen.eachChanged(serverDir+"/manifests/*.yaml", func(path string) error { return n.deploy(ctx, string(read(path)), true) })
	})
	return err
}

// deploy applies or deletes each object. One that belongs in a namespace must name it.
func (n *node) deploy(ctx context.Context, manifest string, wanted bool) error {
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var object unstructured.Unstructured
		err := yaml.Unmarshal([]byte(document), &object.Object)
		if err != nil {
			return err
		}
		if object.Object == nil {
			continue
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		path := "/apis/" + object.GetAPIVersion()
		if resource.Group == "" {
			path = "/api/v1"
		}
		if namespace := object.GetNamespace(); namespace != "" {
			path += "/namespaces/" + namespace
		}
		if path += "/" + resource.Resource + "/" + object.GetName(); wanted {
			err = n.admin.do(ctx, http.MethodPatch, path+"?fieldManager=rke2&force=true", "apply-patch+yaml", object.Object, nil)
		} else {
			err = n.admin.delete(ctx, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
