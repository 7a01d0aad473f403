package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// PlanRemoval returns the first half of a replacement: the steps that take a node of the file out of the cluster.
// After Refresh, PlanReturn makes it anew. It is empty for a node that is out already, or on its way back.
func (c *Cluster) PlanRemoval(ctx context.Context, name string) (*plan.Plan, error) {
	if err := cmp.Or(c.refuseMidRestore(), c.mustExist()); err != nil {
		return nil, err
	}
	// What would stop the second half must stop the first.
	if err := cmp.Or(Validate(c.config, c.options.Now()), refuseEdits(c.fixedEdits()), c.refuseVersions(c.wantedVersions())); err != nil {
		return nil, err
	}
	layout, err := c.observeProvided(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.refuseUnlisted(layout, name); err != nil {
		return nil, err
	}
	r, result := c.ledger.read(), &plan.Plan{Cluster: c.Name()}
	if _, recorded := r.Nodes[name]; !recorded || r.Returning == name && layout.Machines[name].Trouble == nil {
		return result, nil
	}
	if slices.Equal(r.with(config.Etcd), []string{name}) {
		return nil, fail.Refused.Errorf("%s is etcd's only member, and holds the only copy of the cluster", name).
			Then("add two members first, or use slipway backup and restore")
	}
	if booter, makes := c.provider.(infra.Booter); makes {
		if err := booter.CanMake(ctx, name); err != nil {
			return nil, err
		}
	}
	if recaller, borrows := c.provider.(infra.Recaller); borrows {
		layout = recaller.Recall(ctx, name)
	}
	p := &planner{before: r, survey: c.survey(ctx, layout, c.newDraft(layout, r.Versions), statusPatience)}
	if rest, err := p.finishing("replace " + name); rest != nil || err != nil {
		return rest, err
	}
	d, err := c.departuresOf(ctx, layout, name)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(c.runningControlPlanes(layout), func(other string) bool { return other == name })
	if err := c.refuseRemoval(ctx, d.leavers[0], others); err != nil {
		return nil, err
	}
	result.Warnings, result.Removes = d.warnings(), d.names()
	result.Add(inSequence(c.removalSteps(d.leavers, others)...)...)
	return result, result.Seal()
}

// PlanReturn is the second half of a replacement. It leaves out the add-ons, none of which may keep a node from coming back.
func (c *Cluster) PlanReturn(ctx context.Context, name string) (*plan.Plan, error) {
	var amended amendment
	if _, recorded := c.ledger.read().Nodes[name]; !recorded {
		amended.edit = func(r *record) { r.Returning = name }
	}
	result, _, err := c.planNodes(ctx, amended)
	return result, err
}

// AbandonReturn has the next replacement start over, since the new machine may be what failed.
func (c *Cluster) AbandonReturn(ctx context.Context) error {
	return c.ledger.write(ctx, func(r *record) { r.Returning = "" })
}

// refuseUnlisted refuses a node that the file would not make anew.
func (c *Cluster) refuseUnlisted(layout *infra.Layout, name string) error {
	var names []string
	for _, n := range layout.Nodes {
		names = append(names, n.Name)
	}
	unlisted := fail.Invalid.Errorf("the file has no node %q", name)
	switch n, recorded := c.ledger.read().Nodes[name]; {
	case slices.Contains(names, name):
		return nil
	case n.Joined != joinedRecord{}:
		return unlisted.Then("it joined by itself: drain it, delete its machine and its Node, and boot another with slipway userdata")
	case recorded && layout.Borrowed:
		return unlisted.Then("give the host that takes its place name: %s, or remove it with slipway apply --allow-remove %[1]s", name)
	case recorded:
		return unlisted.Then("put it back in the file, or remove it with slipway apply --allow-remove %s", name)
	}
	return unlisted.Then("name one of %s", strings.Join(names, ", "))
}

// refuseRemoval checks that the rest of the cluster can do without the node, since nothing is repaired first.
func (c *Cluster) refuseRemoval(ctx context.Context, l *leaver, controlPlanes []string) error {
	if l.Has(config.Etcd) {
		council, err := c.convene(ctx, l.Name)
		if err != nil {
			return fail.Refused.Errorf("without %s: %w", l.Name, err).Then("bring the other etcd members back, or use slipway restore")
		}
		if seat, seated := c.ledger.read().seatOf(l.Name, council.roster); seated && !council.spares(seat, l.sound) {
			return fail.Refused.Errorf("etcd cannot spare %s: %w", l.Name, errors.Join(council.ailing...)).Then("repair or replace those members first")
		}
	}
	if len(controlPlanes) == 0 && l.away != nil && l.Has(config.ControlPlane) {
		return nil
	}
	if _, err := c.readyAPI(ctx, controlPlanes); err != nil {
		return fail.Refused.Errorf("without %s, %w", l.Name, err).Then("add or repair another control plane first")
	}
	return nil
}
