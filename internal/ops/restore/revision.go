package restore

import (
	"context"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// liveEtcd lists the nodes on which etcd may be running. That covers those that the file has dropped, whose data the restore erases.
func liveEtcd(s *model.Snapshot, layout *infra.Layout) []string {
	var names []string
	for _, n := range s.Nodes {
		if member := n.Service(distro.Etcd); member != nil && n.Seen != nil && n.Seen.Running(member) {
			names = append(names, n.Name)
		}
	}
	for _, name := range s.Before.With(config.Etcd) {
		if s.Node(name) == nil && layout.Machines[name].Status == infra.Running {
			names = append(names, name)
		}
	}
	return names
}

// newestEtcd returns the node whose etcd has the latest revision, and that revision. Both are zero if none answers.
func newestEtcd(ctx context.Context, env *ops.Env, s *model.Snapshot, layout *infra.Layout) (name string, latest int64) {
	names := liveEtcd(s, layout)
	revisions, _ := wait.Map(names, func(name string) (int64, error) {
		member, err := env.Remote.Etcd(name)
		if err != nil {
			return 0, err
		}
		return member.Revision(ctx)
	})
	for i, revision := range revisions {
		if revision > latest {
			name, latest = names[i], revision
		}
	}
	return name, latest
}

// nextRevision is beyond any that a client can have seen, or it would go on trusting its cache. Where no member
// is left to ask, the clock serves: it outruns a cluster that writes less than 10,000 times a second.
func nextRevision(now time.Time, st *record.State, latest int64) int64 {
	const margin = 1_000_000_000
	return max(now.UnixMilli()*10, max(latest, st.RestoredRevision)+margin)
}
