// Package cloudchart describes a cloud's Helm charts as plain data. A cloud's package fills it in and addon/preset
// installs it, so neither imports the other.
package cloudchart

import "slipway/internal/config"

// Charts are those that the presets ccm and csi stand for on one cloud. Both go into kube-system.
type Charts struct {
	// Controller is the cloud controller manager. It should make no routes, since every pod network here is an overlay.
	Controller func(Cluster) Chart
	// Storage is the CSI driver.
	Storage func(Cluster) Chart
}

// Cluster is what a chart is wired to.
type Cluster struct {
	Config *config.Cluster
	// Kubernetes is the version that the cluster runs.
	Kubernetes string
	// ControlPlanes is how many the file has.
	ControlPlanes int
	// RoleValue is the value of a control plane's ControlPlaneLabel.
	RoleValue string
	// Token returns the cloud's credential in that environment variable.
	Token func(variable string) string
}

// ControlPlaneLabel marks a control plane's Node, and is the key of its taint.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

// Values are a chart's, whose shape only that chart knows.
type Values = map[string]any

// Chart is one pinned chart with its values.
type Chart struct {
	Repo, Name, Version string
	Values              Values
	// Masked are the texts among the values that no output may show.
	Masked []string
	// Secret, if set, is made before the release.
	Secret *Secret
	// HostNetwork names a Deployment to move to the host's network, where the chart has no value for that.
	HostNetwork string
}

// Secret is a Kubernetes Secret that a chart expects beside it.
type Secret struct {
	Name string
	Data map[string][]byte
}
