package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// planner turns a survey into the steps of one stage.
type planner struct {
	*survey
	stage stage
	// before is the record that the stage starts from.
	before *record
	// previous is nil for the first stage, which alone is planned from the machines as they are.
	previous *planner
	// apiServers is controlPlanes as it was at planning.
	apiServers []string
	warnings   []string
	// firstTurn is the step with which the first node leaves service, if any does.
	firstTurn string
	// onlyAwaits is set where all that is left for the nodes is to be seen ready.
	onlyAwaits bool
	// handsOver is set where a running Node is about to be tainted until a cloud controller has seen it.
	handsOver bool
	// blocked is set once a restore has left out a write that a webhook blocks.
	blocked atomic.Bool
}

// Plan returns every step between the cluster as it is and the file. It changes nothing.
func (c *Cluster) Plan(ctx context.Context) (*plan.Plan, error) {
	if err := cmp.Or(Validate(c.config, c.options.Now()), c.refuseMidRestore()); err != nil {
		return nil, err
	}
	git, amended, err := c.planGit(ctx)
	if err != nil {
		return nil, err
	}
	if c.Attached() {
		return c.planAttached(ctx, git, amended)
	}
	amended.securityUpgrades = true
	result, rest, err := c.planNodes(ctx, amended)
	if err != nil || rest.first == nil {
		return result, err
	}
	c.plannedWhole = true
	return result, c.appendAddons(ctx, result, rest.first, rest.kubernetes, git)
}

func (c *Cluster) planNodes(ctx context.Context, amended amendment) (*plan.Plan, remainder, error) {
	result, rest, err := c.planInPlace(ctx, amended)
	if err != nil {
		return nil, rest, err
	}
	c.bill(result)
	return result, rest, rest.replacements.appendTo(result)
}

// remainder is what the rest of a plan is made from. It is empty after one that only repairs the way in.
type remainder struct {
	replacements replacements
	first        *planner
	kubernetes   string
}

// bill adds what the provider's last plan means for the user's account.
func (c *Cluster) bill(result *plan.Plan) {
	changes := c.provided.changes
	result.Price, result.Kept, result.Warnings = changes.Price, changes.Kept, append(result.Warnings, changes.Warnings...)
}

// planInPlace leaves out the replacements and the add-ons.
func (c *Cluster) planInPlace(ctx context.Context, amended amendment) (_ *plan.Plan, none remainder, _ error) {
	provided, err := c.observeProvided(ctx)
	if err != nil {
		return nil, none, err
	}
	return c.planLayout(ctx, provided, amended)
}

// planLayout is planInPlace for machines that have been observed. Nodes of leavingPool wait for a later plan, and get only routes.
func (c *Cluster) planLayout(ctx context.Context, provided *infra.Layout, amended amendment) (_ *plan.Plan, none remainder, _ error) {
	unadopted := c.reviewWorkers(ctx, provided)
	o, err := c.replacements(provided)
	if err != nil {
		return nil, none, err
	}
	layout := c.withAdopted(o.withoutBroken())
	if err := c.refuseUnsafeEdits(layout); err != nil {
		return nil, none, err
	}
	versions, err := c.resolveVersions(ctx)
	if err != nil {
		return nil, none, err
	}
	upgrades := securityUpgrades{versions: versions}
	if amended.securityUpgrades {
		upgrades = c.planSecurityUpgrades(ctx, versions)
		versions = upgrades.versions
	}
	waiting := waitingNodes(provided)
	machines, err := c.planMachines(ctx, slices.Concat(o.broken, waiting)...)
	if err != nil {
		return nil, none, err
	}
	// This comes before all that would take a node which is out of reach for dead.
	if reopening, err := c.planReopening(ctx); reopening != nil {
		return reopening, none, err
	}
	if err := o.check(ctx, versions); err != nil {
		return nil, none, err
	}
	departures, err := c.departures(ctx, layout)
	if err != nil {
		return nil, none, err
	}
	stages, err := c.route(ctx, departures, stage{layout: layout, versions: versions})
	if err != nil {
		return nil, none, err
	}
	stages[0].edit, stages[0].edits = amended.edit, amended.changes
	for i := range stages {
		stages[i].partial = len(waiting) > 0
	}
	first, err := c.first(ctx, stages[0])
	if err != nil {
		return nil, none, err
	}
	result, err := first.through(ctx, machines, stages[1:])
	if err != nil {
		return nil, none, err
	}
	result.Warnings = slices.Concat(result.Warnings, unadopted, departures.warnings(), c.rotationWarnings())
	result.Warnings = append(result.Warnings, c.securityWarnings(first.draft, upgrades)...)
	result.Removes = departures.removes()
	return result, remainder{o, first, versions.Kubernetes}, nil
}

func (p *planner) compareAll(ctx context.Context) error {
	if err := each(p.members, func(m *member) error { return m.named(p.compare(ctx, m)) }); err != nil {
		return fail.Refused.Errorf("%w", err)
	}
	return nil
}

func (p *planner) deltas(m *member, services []node.Service, seen *node.Observed, genuine node.Genuine) []node.Delta {
	deltas := p.hideSecrets(m.Pool, node.Compare(services, seen.Restarting(p.restartReasons(m)), genuine))
	if m.Pool.Name != leavingPool {
		return deltas
	}
	// A node on its way out needs only routes to those that take its pods.
	return slices.DeleteFunc(deltas, func(d node.Delta) bool { return d.Service.Name != distro.NetworkService || d.Fresh })
}

// compare works out the member's deltas, and which of the services that they touch are in use.
func (p *planner) compare(ctx context.Context, m *member) error {
	seen := m.seen
	if seen == nil {
		seen = &node.Observed{}
	}
	if p.bootsIn(m) {
		seen = node.Expected([]node.Service{base.JoinRemains()})
	}
	if !m.unseen() {
		if err := p.refuseLostData(m, m.services, seen); err != nil {
			return err
		}
	}
	m.crashing = p.installer(m.Name).Crashing(ctx, m.services, seen.Processes)
	m.deltas, m.serving = p.deltas(m, m.services, seen, p.before.genuine), map[string]bool{}
	if p.lapsed() {
		return nil
	}
	for _, d := range m.deltas {
		if len(d.Changes) > 0 && seen.Running(d.Service) && !d.Fresh && (!d.Service.Is(distro.Etcd) || !p.joins(m)) {
			m.serving[d.Service.Name] = m.crashing[d.Service.Name] == nil && p.answers(ctx, m, d.Service)
		}
	}
	return nil
}

// steps returns all of the stage's.
func (p *planner) steps(ctx context.Context, machines []plan.Step) ([]plan.Step, error) {
	p.apiServers = p.controlPlanes()
	artifacts, err := p.artifactSteps(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := p.objectSteps(ctx)
	if err != nil {
		return nil, err
	}
	invitations, err := p.inviteSteps()
	if err != nil {
		return nil, err
	}
	for i, step := range machines {
		if machines[i].After = append(slices.Clone(step.After), recordStep); step.ID == infra.MachineStep(step.Node) {
			machines[i].After = append(machines[i].After, inviteStep(step.Node))
		}
	}
	onNodes := slices.Concat(p.evictionSteps(), p.nodeSteps(), p.renewedSteps(), objects)
	for i, step := range onNodes {
		// A bastion that is being made anew takes every connection through it along.
		onNodes[i].After = append(slices.Clone(step.After), infra.MachineStep(infra.Bastion))
	}
	work := p.withCleanup(slices.Concat(p.certificateSteps(), artifacts, invitations, machines, onNodes))
	return p.withCopies(p.framed(slices.Concat(p.recordSteps(), work, p.readySteps(work))))
}

// compose begins a plan with the first stage.
func (p *planner) compose(ctx context.Context, machines []plan.Step) (*plan.Plan, error) {
	steps, err := p.steps(ctx, machines)
	if err != nil {
		return nil, err
	}
	result := &plan.Plan{Cluster: p.Name(), Warnings: slices.Concat(p.config.Warnings(), p.warnings, p.lapseWarnings())}
	if p.draft.Versions != p.before.Versions {
		result.Warnings = append(result.Warnings, p.draft.Versions.Warnings()...)
	}
	for _, m := range p.members {
		if m.seen == nil {
			continue
		}
		for _, path := range m.seen.Overrides {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s: %s overrides a unit; it is not slipway's, so apply leaves it", m.Name, path))
		}
	}
	result.AddStage(p.stage.name, steps...)
	if result.Basis, err = p.basis(p.draft.UID, p.before); err != nil {
		return nil, err
	}
	return result, result.Seal()
}
