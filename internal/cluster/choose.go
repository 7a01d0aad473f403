package cluster

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/plain"
	"slipway/internal/infra"
	"slipway/internal/infra/local"
)

// This is the one place that names providers and distributions.

func chooseProvider(cluster infra.Cluster) infra.Provider { return local.New(cluster) }

func chooseDistribution(*config.Cluster) distro.Distribution { return plain.Distribution{} }
