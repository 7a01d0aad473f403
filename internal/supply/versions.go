package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/lifecycle"
	"slipway/internal/record"
)

// Resolve returns the exact versions that the file and the state ask for.
func (s *Supply) Resolve(ctx context.Context, st *record.State) (artifact.Versions, error) {
	wanted := lifecycle.WantedVersions(s.Config, st)
	if s.Store.Exists() && wanted == st.Versions {
		return wanted, nil
	}
	resolved, err := s.Source.Resolve(ctx, wanted)
	if err != nil {
		return resolved, err
	}
	for _, component := range lifecycle.RuntimeComponents() {
		recorded := st.Versions.Of(component)
		if wanted.Of(component) == "" && artifact.Older(resolved.Of(component), recorded) {
			resolved = resolved.With(component, recorded)
		}
	}
	return resolved, nil
}

// Waypoint returns nil unless etcd must run a later patch release of its present minor before it can reach the goal's.
// The versions that it then returns move only etcd.
func (s *Supply) Waypoint(ctx context.Context, st *record.State, goal artifact.Versions) (*artifact.Versions, error) {
	progress := st.Progress()
	required := artifact.EtcdWaypoint(progress.Settled.Etcd, goal.Etcd)
	if required == "" {
		return nil, nil
	}
	waypoint := progress.Settled
	if progress.Reached.Kubernetes != progress.Settled.Kubernetes {
		// An API server has been healthy on the new Kubernetes, so there is no going back.
		waypoint = goal
	}

	var err error
	for _, candidate := range s.etcdCandidates(progress, artifact.Minor(required)) {
		var resolved artifact.Versions
		resolved, err = s.Source.Resolve(ctx, goal.With("etcd", candidate))
		if err == nil && !artifact.Older(resolved.Etcd, required) {
			waypoint.Etcd = resolved.Etcd
			return &waypoint, nil
		}
	}
	err = cmp.Or(err, errors.New("none is known"))
	return nil, fmt.Errorf("etcd %s must first run %s or a later patch release: %w", goal.Etcd, required, err)
}

// etcdCandidates lists the releases of that minor to try, best first.
func (s *Supply) etcdCandidates(progress record.Upgrade, minor string) []string {
	// A bundle may hold a release that is late enough, and is neither its own choice nor the default.
	offered := artifact.Candidates(s.Source, s.Edition, progress.Settled, "etcd")
	offered = slices.DeleteFunc(offered, func(version string) bool { return artifact.Minor(version) != minor })
	slices.Reverse(offered)
	defaultPatch := artifact.Defaults(artifact.Versions{Etcd: minor}).Etcd
	return slices.Concat([]string{progress.Reached.Etcd, minor}, offered, []string{defaultPatch})
}
