package distro

import "slipway/internal/config"

// BundledCharts describes the Helm charts that a distribution installs by itself.
type BundledCharts interface {
	// List returns those that slipway or the file may tune.
	List(cfg *config.Cluster, release string) []Chart
	// HasIngress reports whether it brings an ingress controller.
	HasIngress() bool
	// ChooseIngress names that controller for the wanted release.
	// It returns "" if there is none, or if only past.Charts could tell.
	ChooseIngress(cfg *config.Cluster, release string, past IngressHistory) string
	// IngressWarnings returns what the user should know of the chosen controller.
	IngressWarnings(c *Cluster) []string
}

// Chart is a Helm chart that a distribution installs by itself, through helm-controller.
type Chart struct {
	Name string
	// Preset is the one that would be a second copy of it.
	Preset string
	// Essential is set for the pod network.
	Essential bool
	// Values wire it to the cluster.
	Values map[string]any
	// Retries is set if the release can try a failed upgrade again without uninstalling the chart.
	Retries bool
}

// IngressHistory is what is known of the ingress controller that a cluster has.
type IngressHistory struct {
	// Recorded is the choice in the state, if one was made.
	Recorded string
	// Release is the one that all nodes last ran, or "" for a new cluster.
	Release string
	// Charts names those that the cluster has. It is nil if the cluster was not asked.
	Charts []string
}
