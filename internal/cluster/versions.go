package cluster

import (
	"cmp"
	"context"
	"strings"

	"slipway/internal/artifact"
)

// wantedVersions lays the file's versions over the recorded ones, so that only an edit moves a cluster.
// Plan alone adds the security upgrades, with withSecurityUpgrades.
func (c *Cluster) wantedVersions() artifact.Versions { return c.versionsOver(c.ledger.read()) }

func (c *Cluster) versionsOver(r *record) artifact.Versions {
	file, v, settled := c.config.Kubernetes, r.Versions, r.progress().Settled
	allowed := func(version string) bool {
		return file.Version == "" || strings.HasPrefix(version+".", file.Version+".")
	}
	// These follow Kubernetes' minor: back to what they were, or on to its defaults.
	if minor := artifact.Minor(file.Version); minor != "" && minor != artifact.Minor(v.Kubernetes) {
		var followed artifact.Versions
		if minor == artifact.Minor(settled.Kubernetes) {
			followed = settled
		}
		for _, component := range append(runtimeComponents(), "coredns", "pause", "crictl") {
			v = v.With(component, followed.Of(component))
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
	v.HAProxy = cmp.Or(file.Components.HAProxy, v.HAProxy)
	return v
}

// runtimeComponents move with a new minor of Kubernetes, but never to an older release than the cluster has.
func runtimeComponents() []string { return []string{"containerd", "runc", "cni", "haproxy"} }

// pinnedVersions are those that the file gives in full. A bare minor of Kubernetes leaves the patch to slipway.
func (c *Cluster) pinnedVersions() artifact.Versions {
	file := c.config.Kubernetes
	pinned := artifact.Versions{
		Etcd: file.Components.Etcd, Containerd: file.Components.Containerd, Runc: file.Components.Runc,
		CNI: file.Components.CNI, Crictl: file.Components.Crictl, HAProxy: file.Components.HAProxy,
	}
	if file.Version != artifact.Minor(file.Version) {
		pinned.Kubernetes = file.Version
	}
	return pinned
}

// resolveVersions returns the exact versions that the file and the record ask for.
func (c *Cluster) resolveVersions(ctx context.Context) (artifact.Versions, error) {
	wanted, recorded := c.wantedVersions(), c.ledger.read().Versions
	if c.exists && wanted == recorded {
		return wanted, nil
	}
	resolved, err := c.source.Resolve(ctx, wanted)
	if err != nil {
		return resolved, err
	}
	for _, component := range runtimeComponents() {
		if wanted.Of(component) == "" && artifact.Older(resolved.Of(component), recorded.Of(component)) {
			resolved = resolved.With(component, recorded.Of(component))
		}
	}
	return resolved, nil
}
