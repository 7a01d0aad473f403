package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// kubeletSkew is how many minors a kubelet may be behind the API servers.
const kubeletSkew = 3

// upgradeRecord is set from when a running cluster's versions change until the cluster is ready on them.
type upgradeRecord struct {
	// Settled is what every node last ran.
	Settled artifact.Versions `json:"settled"`
	// Reached holds the Kubernetes and etcd that an API server and a member have been healthy on, and may have written data for.
	Reached artifact.Versions `json:"reached"`
}

func (r *record) upgrading() bool { return r.Upgrade != upgradeRecord{} }

func (r *record) progress() upgradeRecord {
	return cmp.Or(r.Upgrade, upgradeRecord{r.Versions, r.Versions})
}

// dataVersions returns the versions that wrote the cluster's data. An upgrade that failed at its first node has written none.
func (r *record) dataVersions() artifact.Versions {
	at := r.progress()
	versions := r.Versions
	if at.Reached.Kubernetes != versions.Kubernetes {
		versions = at.Settled
		versions.Kubernetes = at.Reached.Kubernetes
	}
	versions.Etcd = at.Reached.Etcd
	return versions
}

// aimAt makes the versions the ones that nodes are brought to.
func (r *record) aimAt(versions artifact.Versions) {
	if r.holdsData() && versions != r.Versions {
		r.Upgrade = r.progress()
	}
	r.Versions = versions
}

// noteReached is called once the service is healthy on the stage's version.
func (p *planner) noteReached(ctx context.Context, service *node.Service) error {
	advance := func(u upgradeRecord) upgradeRecord {
		// A Supervisor's etcd moves with its Kubernetes.
		if service.Is(distro.APIServer) || service.Is(distro.Etcd) && p.distro.Etcd().SharesRelease() {
			u.Reached.Kubernetes = p.draft.Versions.Kubernetes
		}
		if service.Is(distro.Etcd) {
			u.Reached.Etcd = p.draft.Versions.Etcd
		}
		return u
	}
	if r := p.ledger.read(); !r.upgrading() || advance(r.Upgrade) == r.Upgrade {
		return nil
	}
	return p.ledger.write(ctx, func(r *record) { r.Upgrade = advance(r.Upgrade) })
}

// unsettled reports whether the stage has an upgrade, a replacement or a new node to see ready, even if no node is left to change.
func (p *planner) unsettled() bool {
	return p.before.unsettled() || p.before.holdsData() && p.draft.Versions != p.before.Versions
}

func (p *planner) settle(ctx context.Context) error {
	if !p.ledger.read().unsettled() {
		return nil
	}
	return p.ledger.write(ctx, func(r *record) {
		if r.Returning != "" {
			r.end("replace " + r.Returning)
		}
		r.settle()
	})
}

func (r *record) unsettled() bool { return r.upgrading() || r.Returning != "" || r.Growing }

func (r *record) settle() { r.Upgrade, r.Returning, r.Growing = upgradeRecord{}, "", false }

// refuseVersions refuses a move that upstream does not support. Kubernetes may still be a bare minor.
func (c *Cluster) refuseVersions(wanted artifact.Versions) error {
	mismatch := c.distro.CheckVersions(c.config, wanted)
	r := c.ledger.read()
	if !r.holdsData() {
		return mismatch
	}
	at := r.progress()
	return errors.Join(
		refuseMove("Kubernetes", "kubernetes.version", at.Settled.Kubernetes, at.Reached.Kubernetes, wanted.Kubernetes),
		refuseMove("etcd", "kubernetes.components.etcd", at.Settled.Etcd, at.Reached.Etcd, wanted.Etcd),
		mismatch,
	)
}

func refuseMove(what, key, settled, reached, wanted string) error {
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

// refuseSkew looks at what the upgrade does not cover, before the API servers move to a new minor.
func (c *Cluster) refuseSkew(ctx context.Context, layout *infra.Layout, wanted string) error {
	r := c.ledger.read()
	if artifact.Minor(r.progress().Reached.Kubernetes) == artifact.Minor(wanted) {
		return nil
	}
	var controlPlanes []string
	for _, n := range layout.Nodes {
		// A Supervisor's API servers move only in their nodes' turns, which come after all else.
		if _, known := r.Nodes[n.Name]; c.traits.UpgradesInOnePiece && (!known || layout.Machines[n.Name].Status == infra.Absent) {
			return fail.Refused.Errorf("%s cannot be made in the apply that moves Kubernetes to %s, since it would be newer than the API servers", n.Name, wanted).
				Then("apply the two edits one after the other")
		}
		if n.Has(config.ControlPlane) {
			controlPlanes = append(controlPlanes, n.Name)
		}
	}
	if slices.Sort(controlPlanes); !slices.Equal(controlPlanes, r.with(config.ControlPlane)) {
		return fail.Refused.Errorf("control planes cannot come or go in the apply that moves Kubernetes to %s, since a kubelet would be newer than an API server", wanted).
			Then("apply the two edits one after the other")
	}
	live, err := c.listNodes(ctx)
	if err != nil {
		c.options.Log.Warn("the API does not answer, so the kubelets that slipway does not manage are not checked for skew")
		return nil
	}
	return refuseOldKubelets(live, r, wanted)
}

func refuseOldKubelets(live map[string]*kube.Node, r *record, wanted string) error {
	var old []string
	for _, name := range slices.Sorted(maps.Keys(live)) {
		version := live[name].Status.NodeInfo.KubeletVersion
		if _, managed := r.Nodes[name]; !managed && len(artifact.MinorsAfter(version, wanted)) > kubeletSkew {
			old = append(old, name+" runs "+version)
		}
	}
	if len(old) == 0 {
		return nil
	}
	return fail.Refused.Errorf("a kubelet may be at most %d minor versions behind Kubernetes %s, and %s", kubeletSkew, wanted, strings.Join(old, ", ")).
		Then("upgrade or delete those nodes yourself, since slipway does not manage them")
}

// route returns the stages that take the cluster to the layout and the versions.
func (c *Cluster) route(ctx context.Context, d departures, goal stage) ([]stage, error) {
	r := c.ledger.read()
	if err := c.refuseVersions(goal.versions); err != nil {
		return nil, err
	}
	if !r.holdsData() {
		return d.around(goal), nil
	}
	if err := c.refuseSkew(ctx, goal.layout, goal.versions.Kubernetes); err != nil {
		return nil, err
	}
	stages := d.around(goal)
	if required := artifact.EtcdWaypoint(r.progress().Settled.Etcd, goal.versions.Etcd); required != "" {
		versions, err := c.waypoint(ctx, goal.versions, required)
		if err != nil {
			return nil, fmt.Errorf("etcd %s must first run %s or a later patch release: %w", goal.versions.Etcd, required, err)
		}
		goal.name = "upgrade"
		stages = append(d.around(stage{layout: goal.layout, versions: versions}), goal)
	}
	// One that is under way has its backup, and etcd may be in no state to give another.
	if goal.versions != r.Versions && !r.upgrading() {
		stages[0].opening = func(*planner) []plan.Step { return []plan.Step{c.backupStep(automaticBackup)} }
	}
	return stages, nil
}

// waypoint moves only etcd, to a patch release that is no older than required.
func (c *Cluster) waypoint(ctx context.Context, goal artifact.Versions, required string) (versions artifact.Versions, err error) {
	at := c.ledger.read().progress()
	if versions = at.Settled; at.Reached.Kubernetes != at.Settled.Kubernetes {
		versions = goal
	}
	minor := artifact.Minor(required)
	// A bundle may hold a release that is late enough, and is neither its own choice nor the default.
	offered := artifact.Candidates(c.source, c.traits.Edition, at.Settled, "etcd")
	offered = slices.DeleteFunc(offered, func(version string) bool { return artifact.Minor(version) != minor })
	slices.Reverse(offered) // Newest first.
	defaultPatch := artifact.Defaults(artifact.Versions{Etcd: minor}).Etcd
	for _, candidate := range slices.Concat([]string{at.Reached.Etcd, minor}, offered, []string{defaultPatch}) {
		var resolved artifact.Versions
		goal.Etcd = candidate
		if resolved, err = c.source.Resolve(ctx, goal); err == nil && !artifact.Older(resolved.Etcd, required) {
			versions.Etcd = resolved.Etcd
			return versions, nil
		}
	}
	return versions, cmp.Or(err, errors.New("none is known"))
}
