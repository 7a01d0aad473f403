package base

import (
	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// Defaults is for a distribution to embed if it leaves etcd's members, the certificates and restores to slipway.
// It has every method of distro.Distribution but Services, Manifests and Joining.
type Defaults struct{}

// Traits implements distro.Distribution.
func (Defaults) Traits() distro.Traits { return distro.Traits{} }

// Artifacts implements distro.Distribution.
func (Defaults) Artifacts(*distro.Cluster) []string { return nil }

// CheckVersions implements distro.Distribution.
func (Defaults) CheckVersions(*config.Cluster, artifact.Versions) error { return nil }

// BeforeRestart implements distro.Distribution.
func (Defaults) BeforeRestart(*distro.Node, *node.Service) *distro.Hook { return nil }

// Etcd implements distro.Distribution.
func (Defaults) Etcd() distro.EtcdProcedures { return managedEtcd{} }

// PKI implements distro.Distribution.
func (Defaults) PKI() distro.PKIProcedures { return managedPKI{} }

// Restore implements distro.Distribution.
func (Defaults) Restore() distro.RestoreProcedures { return etcdutlRestore{} }

// Charts implements distro.Distribution.
func (Defaults) Charts() distro.BundledCharts { return noCharts{} }

// managedEtcd is an etcd whose members slipway adds, and whose version the file chooses.
type managedEtcd struct{}

func (managedEtcd) JoinsItself() bool   { return false }
func (managedEtcd) SharesRelease() bool { return false }

func (managedEtcd) SetDataAside(*distro.Node) host.Cmd {
	return node.SetDataAside(distro.EtcdDataDir + "/member")
}

func (managedEtcd) Snapshots(*distro.Node) node.SnapshotSchedule {
	return node.SnapshotSchedule{Prefix: SnapshotDir + "/etcd-", Unit: snapshotUnit + ".timer", Job: snapshotUnit + ".service"}
}

// managedPKI leaves every key in slipway's state. A renewed certificate is then a changed file like any other.
type managedPKI struct{}

func (managedPKI) IssuesCertificates() bool                               { return false }
func (managedPKI) BeforeRenewal(*distro.Node, *node.Service) *distro.Hook { return nil }
func (managedPKI) CanRotate(pki.Kind) error                               { return nil }
func (managedPKI) Encryption() distro.Encryption                          { return nil }
func (managedPKI) AgentToken(*pki.Secrets) string                         { return "" }

// noCharts is for a distribution that installs none.
type noCharts struct{}

func (noCharts) List(*config.Cluster, string) []distro.Chart                         { return nil }
func (noCharts) HasIngress() bool                                                    { return false }
func (noCharts) ChooseIngress(*config.Cluster, string, distro.IngressHistory) string { return "" }
func (noCharts) IngressWarnings(*distro.Cluster) []string                            { return nil }
