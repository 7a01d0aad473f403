package cluster

import (
	"context"

	"k8s.io/client-go/rest"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/kubeadm"
	"slipway/internal/distro/plain"
	"slipway/internal/distro/rke2"
	"slipway/internal/infra"
	"slipway/internal/infra/aws"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/gke"
	"slipway/internal/infra/hetzner"
	"slipway/internal/infra/linode"
	"slipway/internal/infra/local"
	"slipway/internal/infra/static"
	"slipway/internal/kubeconfig"
)

// This is the one place that imports providers and distributions.

func chooseProvider(cluster infra.Cluster) infra.Provider {
	switch file := cluster.Config.Provider; {
	case file.SSH != nil:
		return static.New(cluster)
	case file.Hetzner != nil:
		return cloud.New(cluster, hetzner.New, cloud.Options{})
	case file.Linode != nil:
		return cloud.New(cluster, linode.New, cloud.Options{})
	case file.AWS != nil:
		return cloud.New(cluster, aws.New, cloud.Options{})
	}
	return local.New(cluster)
}

// chooseAccess is for a provider that attaches.
func chooseAccess(ctx context.Context, provider config.Provider) (*rest.Config, error) {
	if provider.GKE != nil {
		return gke.Access(ctx, provider.GKE)
	}
	return kubeconfig.Load(provider.Kubeconfig.Path, provider.Kubeconfig.Context)
}

func chooseDistribution(cfg *config.Cluster) distro.Distribution {
	switch cfg.Kubernetes.Distribution {
	case "kubeadm":
		return kubeadm.Distribution{}
	case config.RKE2:
		return rke2.Distribution{}
	}
	return plain.Distribution{}
}
