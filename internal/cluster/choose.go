package cluster

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/kubeadm"
	"slipway/internal/distro/plain"
	"slipway/internal/infra"
	"slipway/internal/infra/local"
	"slipway/internal/infra/static"
)

// This is the one place that names providers and distributions.

func chooseProvider(cluster infra.Cluster) infra.Provider {
	if cluster.Config.Provider.SSH != nil {
		return static.New(cluster)
	}
	return local.New(cluster)
}

func chooseDistribution(cfg *config.Cluster) distro.Distribution {
	if cfg.Kubernetes.Distribution == "kubeadm" {
		return kubeadm.Distribution{}
	}
	return plain.Distribution{}
}

func providerName(cfg *config.Cluster) string {
	if cfg.Provider.SSH != nil {
		return "ssh"
	}
	return "local"
}
