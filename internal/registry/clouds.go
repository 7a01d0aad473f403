package registry

import (
	"slipway/internal/cloudchart"
	"slipway/internal/config"
	"slipway/internal/infra/aws"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/hetzner"
	"slipway/internal/infra/linode"
)

// cloudRow is all that the rest of slipway knows of one cloud.
type cloudRow struct {
	driver     func(cloud.Account) cloud.Driver
	providerID func(id, location string) string
	charts     cloudchart.Charts
}

// clouds has a row for each cloud in config.Provider, by its key in the file.
var clouds = map[string]cloudRow{
	"aws":     {aws.New, aws.ProviderID, aws.Charts()},
	"hetzner": {hetzner.New, hetzner.ProviderID, hetzner.Charts()},
	"linode":  {linode.New, linode.ProviderID, linode.Charts()},
}

// ProviderID returns what the cloud's controller knows a machine by, or "" if the file names no cloud.
func ProviderID(cfg *config.Cluster, id, location string) string {
	if cfg.Provider.Cloud() == nil {
		return ""
	}
	return row(clouds, cfg.Provider.Name()).providerID(id, location)
}

// CloudCharts returns the cloud's controller and storage charts. They are zero if the file names no cloud.
func CloudCharts(cfg *config.Cluster) cloudchart.Charts {
	if cfg.Provider.Cloud() == nil {
		return cloudchart.Charts{}
	}
	return row(clouds, cfg.Provider.Name()).charts
}
