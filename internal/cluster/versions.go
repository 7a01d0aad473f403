package cluster

import (
	"cmp"
	"context"
	"strings"

	"slipway/internal/artifact"
)

// wantedVersions lays the file's versions over the recorded ones, so that only an edit moves a cluster.
func (c *Cluster) wantedVersions() artifact.Versions { return c.versionsOver(c.ledger.read()) }

func (c *Cluster) versionsOver(r *record) artifact.Versions {
	file, v, settled := c.config.Kubernetes, r.Versions, r.progress().Settled
	allowed := func(version string) bool {
		return file.Version == "" || strings.HasPrefix(version+".", file.Version+".")
	}
	// These follow Kubernetes' minor: back to what they were, or on to its defaults.
	if minor := artifact.Minor(file.Version); minor != "" && minor != artifact.Minor(v.Kubernetes) {
		v.CoreDNS, v.Pause, v.Crictl = "", "", ""
		if minor == artifact.Minor(settled.Kubernetes) {
			v.CoreDNS, v.Pause, v.Crictl = settled.CoreDNS, settled.Pause, settled.Crictl
		}
	}
	if !allowed(v.Kubernetes) {
		if v.Kubernetes = file.Version; allowed(settled.Kubernetes) {
			v.Kubernetes = settled.Kubernetes
		}
	}
	v.Etcd = cmp.Or(file.Components.Etcd, v.Etcd)
	v.Containerd = cmp.Or(file.Components.Containerd, v.Containerd)
	v.Runc = cmp.Or(file.Components.Runc, v.Runc)
	v.CNI = cmp.Or(file.Components.CNI, v.CNI)
	v.Crictl = cmp.Or(file.Components.Crictl, v.Crictl)
	return v
}

func (c *Cluster) resolveVersions(ctx context.Context) (artifact.Versions, error) {
	wanted := c.wantedVersions()
	if c.exists && wanted == c.ledger.read().Versions {
		return wanted, nil
	}
	return c.source.Resolve(ctx, wanted)
}
