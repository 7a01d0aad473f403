package registry

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/kubeadm"
	"slipway/internal/distro/plain"
	"slipway/internal/distro/rke2"
)

// distributions has a row for each value of kubernetes.distribution.
var distributions = map[string]distro.Distribution{
	"kubeadm": kubeadm.Distribution{},
	"plain":   plain.Distribution{},
	"rke2":    rke2.Distribution{},
}

// Distribution returns the one that the file names.
func Distribution(cfg *config.Cluster) distro.Distribution {
	return row(distributions, cfg.Kubernetes.Distribution)
}
