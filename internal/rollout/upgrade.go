package rollout

import (
	"context"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/record"
)

// noteReached records that the service has been healthy on the stage's version, below which there is then no going back.
func (s *Stage) noteReached(ctx context.Context, service *node.Service) error {
	versions := s.t.Draft.Versions
	advance := func(u record.Upgrade) record.Upgrade {
		if service.Is(distro.APIServer) || service.Is(distro.Etcd) && s.Spec.Distro.Etcd().SharesRelease() {
			u.Reached.Kubernetes = versions.Kubernetes
		}
		if service.Is(distro.Etcd) {
			u.Reached.Etcd = versions.Etcd
		}
		return u
	}
	if st := s.Store.Read(); !st.Upgrading() || advance(st.Upgrade) == st.Upgrade {
		return nil
	}
	return s.Store.Update(ctx, func(st *record.State) { st.Upgrade = advance(st.Upgrade) })
}

// upgradesData reports whether etcd's data may move to a new format as the service starts, even if its other parts then fail.
// That happens once every member has the new release, so only the first of several is safe to roll back.
func (s *Stage) upgradesData(d node.Delta) bool {
	st := s.Store.Read()
	if !s.Spec.Distro.Etcd().SharesRelease() || !d.Service.Is(distro.Etcd) || len(d.Programs) == 0 || !st.Upgrading() {
		return false
	}
	wanted := artifact.Minor(s.t.Draft.Versions.Kubernetes)
	isNewMinor := artifact.Minor(st.Upgrade.Settled.Kubernetes) != wanted
	isOnlyMember := len(s.t.Draft.With(config.Etcd)) == 1
	anotherHasIt := artifact.Minor(st.Upgrade.Reached.Kubernetes) == wanted
	return isNewMinor && (isOnlyMember || anotherHasIt)
}
