package kubeadm

import (
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
)

// CheckVersions implements distro.Distribution. kubeadm gives a stacked member flags that cannot be taken away:
// from 1.36 those that etcd 3.6 brought, and before 1.34 the experimental ones that etcd 3.7 dropped.
func (Distribution) CheckVersions(cfg *config.Cluster, v artifact.Versions) error {
	hasStacked := slices.ContainsFunc(cfg.Pools, func(pool config.Pool) bool {
		return slices.Contains(pool.Roles, config.Etcd) && slices.Contains(pool.Roles, config.ControlPlane)
	})
	if !hasStacked || v.Kubernetes == "" || v.Etcd == "" {
		return nil
	}
	kubernetes, etcd := artifact.Minor(v.Kubernetes), artifact.Minor(v.Etcd)
	tooOld := !artifact.Older(kubernetes, "1.36") && artifact.Older(etcd, "3.6")
	tooNew := artifact.Older(kubernetes, "1.34") && !artifact.Older(etcd, "3.7")
	if !tooOld && !tooNew {
		return nil
	}
	return fail.Refused.Errorf("kubeadm %s cannot start etcd %s, which lacks flags that it passes", kubernetes, v.Etcd).
		Then("set kubernetes.components.etcd to %s, which may be in the same edit", artifact.Defaults(artifact.Versions{Etcd: "3.6"}).Etcd)
}
