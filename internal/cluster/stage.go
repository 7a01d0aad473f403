package cluster

import (
	"context"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// stage is one shape that the cluster is brought to. Most plans have one; a change that must reach every node
// before the next may begin has several.
type stage struct {
	// name must be set for all but the first.
	name     string
	layout   *infra.Layout
	versions artifact.Versions
	// edit changes the record before any node is touched, and edits describes that. It may be called more than once.
	edit  func(*record)
	edits []plan.Change
	// restarts gives a reason, by service, to restart it on every node even if nothing of it changes.
	restarts map[string]string
	// renewal, in a first stage, is a reason to issue every certificate again.
	renewal string
	// restores is set where etcd's data is replaced, so that what the API holds now says nothing.
	restores bool
	// newMachines is set in a restore that began with no state, so that no Node of the snapshot can have its machine.
	newMachines bool
	// finishesDrains is set where the stage ends by waiting for what earlier runs evicted.
	finishesDrains bool
	// partial is set where more of the same command follows the plan, so that the record must not call it finished.
	partial bool
	// evicted are removed while the stage runs: nodes that are dead, or half gone.
	evicted []*leaver
	// opening returns steps to finish before the stage's own, and closing steps to start after them.
	opening, closing func(*planner) []plan.Step
}

// first reads the machines, and refuses unless they can be brought to the stage.
func (c *Cluster) first(ctx context.Context, st stage) (*planner, error) {
	if err := c.refuseMidRestore(); err != nil {
		return nil, err
	}
	c.findIngress(ctx)
	p := &planner{stage: st, before: c.ledger.read()}
	if p.cleansUp() {
		p.stage.restarts = cleanupRestarts(st.restarts)
	}
	d := c.draftOf(p.target(), st.layout, st.versions, nil)
	d.renewal = st.renewal
	p.survey = c.survey(ctx, st.layout, d, runningLoginLimit)
	var err error
	if p.warnings, err = p.preflight(ctx); err != nil {
		return nil, err
	}
	if err := p.refuseFullPodNetwork(ctx); err != nil {
		return nil, err
	}
	p.warnings = append(p.warnings, p.before.strayPodRanges()...)
	p.stage.finishesDrains = st.finishesDrains && p.mayHaveUnfinishedDrains(ctx)
	p.warnings = append(p.warnings, p.ingressWarnings()...)
	return p, p.compareAll(ctx)
}

// next plans a stage from what this one will leave, contacting nothing.
func (p *planner) next(st stage) (*planner, error) {
	before := p.target()
	p.enrol(before)
	before.settle()
	for name := range before.Nodes {
		if !st.layout.Has(name) {
			before.forget(name)
		}
	}
	next := &planner{stage: st, before: before, previous: p}
	next.survey = &survey{Cluster: p.Cluster, draft: p.draftOf(next.target(), st.layout, st.versions, p.draft)}
	for _, n := range next.draft.Nodes {
		earlier := p.member(n.Name)
		m := &member{Node: n, status: infra.Running, borrowed: earlier.borrowed, seen: node.Expected(earlier.services), serving: map[string]bool{}}
		var err error
		if m.services, err = p.distro.Services(&next.draft.Cluster, n); err != nil {
			return nil, err
		}
		m.deltas = next.deltas(m, m.services, m.seen, node.AsExpected)
		for _, d := range m.deltas {
			m.serving[d.Service.Name] = len(d.Changes) > 0 && m.seen.Running(d.Service)
			if recorded := before.Nodes[n.Name]; d.Service.Data != "" {
				recorded.HoldsData = true
				before.Nodes[n.Name] = recorded
			}
		}
		next.members = append(next.members, m)
	}
	return next, nil
}

// target is the record as the stage's edit leaves it.
func (p *planner) target() *record {
	r := p.before.clone()
	if p.stage.edit != nil {
		p.stage.edit(r)
	}
	return r
}

// planStages returns the steps through all the stages. machines are the provider's steps, which belong to the first.
func (c *Cluster) planStages(ctx context.Context, machines []plan.Step, stages ...stage) (*plan.Plan, error) {
	p, err := c.first(ctx, stages[0])
	if err != nil {
		return nil, err
	}
	result, err := p.through(ctx, machines, stages[1:])
	if err != nil {
		return nil, err
	}
	c.bill(result)
	return result, nil
}

// through plans this first stage, and then the later ones.
func (p *planner) through(ctx context.Context, machines []plan.Step, later []stage) (*plan.Plan, error) {
	result, err := p.compose(ctx, machines)
	if err != nil {
		return nil, err
	}
	for _, st := range later {
		if p, err = p.next(st); err != nil {
			return nil, err
		}
		steps, err := p.steps(ctx, nil)
		if err != nil {
			return nil, err
		}
		result.AddStage(st.name, steps...)
	}
	return result, result.Seal()
}

// framed puts the stage's opening and closing steps around its own.
func (p *planner) framed(steps []plan.Step) []plan.Step {
	framed := &plan.Plan{}
	if p.stage.opening != nil {
		framed.Add(p.stage.opening(p)...)
	}
	framed.AddStage("", steps...)
	if p.stage.closing != nil {
		framed.AddStage("", p.stage.closing(p)...)
	}
	return framed.Steps
}

func (s *survey) member(name string) *member {
	if i := slices.IndexFunc(s.members, func(m *member) bool { return m.Name == name }); i >= 0 {
		return s.members[i]
	}
	return nil
}
