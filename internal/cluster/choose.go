package cluster

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/kubeadm"
	"slipway/internal/distro/plain"
	"slipway/internal/infra"
	"slipway/internal/infra/aws"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/hetzner"
	"slipway/internal/infra/linode"
	"slipway/internal/infra/local"
	"slipway/internal/infra/static"
)

// This is the one place that names providers and distributions.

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

func chooseDistribution(cfg *config.Cluster) distro.Distribution {
	if cfg.Kubernetes.Distribution == "kubeadm" {
		return kubeadm.Distribution{}
	}
	return plain.Distribution{}
}
