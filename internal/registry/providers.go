// Package registry turns the names in a cluster file into a provider and a distribution. It alone imports them.
package registry

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/gke"
	"slipway/internal/infra/local"
	"slipway/internal/infra/static"
	"slipway/internal/kubeconfig"
)

// Provider returns the one that the file names. That must not be one that attaches to a cluster.
func Provider(cluster infra.Cluster) infra.Provider {
	file := cluster.Config.Provider
	switch {
	case file.Local != nil:
		return local.New(cluster)
	case file.SSH != nil:
		return static.New(cluster)
	}
	return Cloud(cluster, cloud.Options{})
}

// Cloud is Provider for a file that names a cloud.
func Cloud(cluster infra.Cluster, options cloud.Options) infra.Provider {
	return cloud.New(cluster, row(clouds, cluster.Config.Provider.Name()).driver, options)
}

// AttachedAccess returns the way to the API of a cluster that slipway did not make.
func AttachedAccess(ctx context.Context, provider config.Provider) (*rest.Config, error) {
	switch {
	case provider.GKE != nil:
		return gke.Access(ctx, provider.GKE)
	case provider.Kubeconfig != nil:
		return kubeconfig.Load(provider.Kubeconfig.Path, provider.Kubeconfig.Context)
	}
	return nil, fmt.Errorf("the provider %s does not attach to a cluster", provider.Name())
}

// row looks a name up in a table. The file has been checked against the schema, so a missing row is a bug.
func row[T any](table map[string]T, name string) T {
	found, ok := table[name]
	if !ok {
		panic(fmt.Sprintf("package registry has no row for %q", name))
	}
	return found
}
