package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/record"
)

// WantedVersions lays the file's versions over the recorded ones, so that only an edit moves a cluster.
// Some may be empty, or a bare minor, for the source of artifacts to fill in.
func WantedVersions(cfg *config.Cluster, st *record.State) artifact.Versions {
	file, v, settled := cfg.Kubernetes, st.Versions, st.Progress().Settled

	// Some components follow Kubernetes' minor version. If the file goes back to the settled minor, they get their settled
	// versions. For any other minor they are cleared, so that they get its defaults.
	if minor := artifact.Minor(file.Version); minor != "" && minor != artifact.Minor(v.Kubernetes) {
		var followed artifact.Versions
		if minor == artifact.Minor(settled.Kubernetes) {
			followed = settled
		}
		for _, component := range append(RuntimeComponents(), "coredns", "pause", "crictl") {
			v = v.With(component, followed.Of(component))
		}
	}

	fitsFile := func(version string) bool {
		return file.Version == "" || strings.HasPrefix(version+".", file.Version+".")
	}
	switch {
	case fitsFile(v.Kubernetes):
	case fitsFile(settled.Kubernetes):
		v.Kubernetes = settled.Kubernetes
	default:
		v.Kubernetes = file.Version
	}

	v.Etcd = cmp.Or(file.Components.Etcd, v.Etcd)
	v.Containerd = cmp.Or(file.Components.Containerd, v.Containerd)
	v.Runc = cmp.Or(file.Components.Runc, v.Runc)
	v.CNI = cmp.Or(file.Components.CNI, v.CNI)
	v.Crictl = cmp.Or(file.Components.Crictl, v.Crictl)
	v.HAProxy = cmp.Or(file.Components.HAProxy, v.HAProxy)
	return v
}

// RuntimeComponents lists the components that move with a new minor of Kubernetes, but never to an older release.
func RuntimeComponents() []string { return []string{"containerd", "runc", "cni", "haproxy"} }

// PinnedVersions returns the versions that the file gives in full. A bare minor of Kubernetes leaves the patch to slipway.
func PinnedVersions(cfg *config.Cluster) artifact.Versions {
	file := cfg.Kubernetes
	pinned := artifact.Versions{
		Etcd: file.Components.Etcd, Containerd: file.Components.Containerd, Runc: file.Components.Runc,
		CNI: file.Components.CNI, Crictl: file.Components.Crictl, HAProxy: file.Components.HAProxy,
	}
	if file.Version != artifact.Minor(file.Version) {
		pinned.Kubernetes = file.Version
	}
	return pinned
}

// CheckVersions refuses a move that upstream does not support. Kubernetes may still be a bare minor.
func CheckVersions(spec *model.Spec, st *record.State, wanted artifact.Versions) error {
	mismatch := spec.Distro.CheckVersions(spec.Config, wanted)
	if !st.HoldsData() {
		return mismatch
	}
	at := st.Progress()
	return errors.Join(
		checkMove("Kubernetes", "kubernetes.version", at.Settled.Kubernetes, at.Reached.Kubernetes, wanted.Kubernetes),
		checkMove("etcd", "kubernetes.components.etcd", at.Settled.Etcd, at.Reached.Etcd, wanted.Etcd),
		mismatch,
	)
}

func checkMove(what, key, settled, reached, wanted string) error {
	route := artifact.MinorsAfter(settled, wanted)
	switch {
	case artifact.Older(wanted, reached):
		return fail.Refused.Errorf("%s cannot go back from %s to %s", what, reached, wanted).
			Then("set %s to %s or later; the only way back is slipway restore, with a backup from before the upgrade", key, reached)
	case len(route) > 1 && artifact.Minor(reached) != artifact.Minor(settled):
		return fail.Refused.Errorf("%s cannot move to %s while some nodes may still run %s", what, wanted, settled).
			Then("set %s to %s and apply, which finishes that upgrade; then go on to %s", key, reached, strings.Join(route[1:], ", then "))
	case len(route) > 1:
		return fail.Refused.Errorf("%s cannot skip a minor version, from %s to %s", what, settled, wanted).
			Then("set %s to a release of each of %s in turn, and apply each", key, strings.Join(route, ", "))
	case len(route) == 0 && artifact.Minor(wanted) != artifact.Minor(settled):
		return fail.Refused.Errorf("slipway knows no way from %s %s to %s", what, settled, wanted).Then("set %s back to %s", key, reached)
	}
	return nil
}

// DescribeVersions names the versions that a user chooses or must know of.
func DescribeVersions(v artifact.Versions) string {
	if v.OfEdition() {
		return "Kubernetes " + v.Kubernetes
	}
	return fmt.Sprintf("Kubernetes %s, etcd %s, containerd %s, runc %s, CNI plugins %s", v.Kubernetes, v.Etcd, v.Containerd, v.Runc, v.CNI)
}
