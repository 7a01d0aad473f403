package replace

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/model"
	"slipway/internal/preflight"
	"slipway/internal/record"
)

// preflightNewRoles judges a host that is still a node for the roles that it gains. Its own services hold ports and disk space
// until it is cleaned, so only a finding that its present roles would not also have counts.
func (r *Replacement) preflightNewRoles(ctx context.Context, t *model.Transition, w *model.Work, present []config.Role) error {
	isJudgedAlready := w.Seen == nil || w.Vitals != nil
	if isJudgedAlready || t.Spec.Traits.AgentsUseServerPorts || slices.Equal(present, record.RolesOf(w.Node.Node.Node)) {
		return nil
	}
	cluster, described := &t.Draft.Cluster, w.Node.Node
	vitals, err := r.env.Remote.Host(w.Name).Vitals(ctx, preflight.Folders(cluster, described)...)
	if err != nil {
		return fail.About(w.Name, err)
	}
	// Its own traces go when it is cleaned. Only etcd's data, on a host that is no member, is somebody else's.
	vitals.Traces = slices.DeleteFunc(vitals.Traces, func(trace string) bool {
		return slices.Contains(present, config.Etcd) || !strings.HasPrefix(trace, distro.EtcdDataDir+"/")
	})

	var peers []preflight.Host
	for _, other := range t.Nodes {
		if other.Seen != nil {
			peers = append(peers, other.Preflight())
		}
	}
	after := preflight.Host{Node: described, Services: w.Services, Vitals: &vitals}
	after.Dials = r.env.Observer().Dial(ctx, preflight.Dials(cluster, after, peers))

	known := preflight.Check(cluster, []preflight.Host{asItIs(w, present, &vitals)})
	added := slices.DeleteFunc(preflight.Check(cluster, []preflight.Host{after}), func(f preflight.Finding) bool {
		return slices.ContainsFunc(known, func(k preflight.Finding) bool { return k.Problem == f.Problem })
	})
	if problems := added.List(); problems != nil {
		return fail.Refused.Errorf("preflight failed:%w", problems).Then("fix each of these, then run the command again")
	}
	return nil
}

// asItIs describes the host with its present roles, and the services that it already has.
func asItIs(w *model.Work, roles []config.Role, vitals *hostinfo.Vitals) preflight.Host {
	described, pool := *w.Node.Node, *w.Pool
	pool.Roles = roles
	described.Pool = &pool
	present := preflight.Host{Node: &described, Vitals: vitals}
	for _, d := range w.Deltas {
		if !d.Fresh {
			present.Services = append(present.Services, *d.Service)
		}
	}
	return present
}
