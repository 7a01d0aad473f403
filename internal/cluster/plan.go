package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// planner turns a survey into steps.
type planner struct {
	*survey
	// before is the record that the plan starts from.
	before *record
}

// Plan returns every step between the cluster as it is and the file. It changes nothing.
func (c *Cluster) Plan(ctx context.Context) (*plan.Plan, error) {
	if err := Validate(c.config, c.options.Now()); err != nil {
		return nil, err
	}
	provided, err := c.observeProvided(ctx)
	if err != nil {
		return nil, err
	}
	unadopted := c.reviewWorkers(ctx, provided)
	layout := c.withAdopted(provided)
	if err := c.refuseUnsafeEdits(layout); err != nil {
		return nil, err
	}
	versions, err := c.resolveVersions(ctx)
	if err != nil {
		return nil, err
	}
	machines, err := c.provider.Plan(ctx)
	if err != nil {
		return nil, err
	}
	p := &planner{survey: c.survey(ctx, layout, c.newDraft(layout, versions), runningLoginLimit), before: c.ledger.read()}
	warnings, err := p.preflight(ctx)
	if err != nil {
		return nil, err
	}
	if err := each(p.members, func(m *member) error { return m.named(p.compare(ctx, m)) }); err != nil {
		return nil, fail.Refused.Errorf("%w", err)
	}
	result, err := p.compose(ctx, machines)
	if err != nil {
		return nil, err
	}
	result.Warnings = slices.Concat(result.Warnings, warnings, unadopted)
	return result, nil
}

// compare works out the member's deltas, and which of the services that they touch are in use.
func (p *planner) compare(ctx context.Context, m *member) error {
	seen := m.seen
	if seen == nil {
		seen = &node.Observed{}
	}
	if !m.unseen() {
		if err := p.refuseLostData(m, m.services, seen); err != nil {
			return err
		}
	}
	m.deltas, m.serving = node.Compare(m.services, seen, p.before.genuine), map[string]bool{}
	for _, d := range m.deltas {
		if len(d.Changes) > 0 && seen.Running(d.Service) && !d.Fresh {
			m.serving[d.Service.Name] = p.installer(m.Name).Probe(ctx, d.Service) == nil
		}
	}
	return nil
}

func (p *planner) compose(ctx context.Context, machines []plan.Step) (*plan.Plan, error) {
	artifacts, err := p.artifactSteps(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := p.objectSteps(ctx)
	if err != nil {
		return nil, err
	}
	for i := range machines {
		machines[i].After = append(machines[i].After, recordStep)
	}
	work := slices.Concat(p.certificateSteps(), artifacts, machines, p.nodeSteps(), objects)
	result := &plan.Plan{Cluster: p.Name(), Warnings: p.config.Warnings()}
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
	result.Add(slices.Concat(p.recordSteps(), work, p.readySteps(work))...)
	if result.Basis, err = p.basis(); err != nil {
		return nil, err
	}
	return result, result.Seal()
}

// basis identifies the file and the state, leaving out paths that differ from one checkout to the next.
func (p *planner) basis() (string, error) {
	file := *p.config
	file.State.Path, file.PKI.CA, file.Provider.SSH = "", nil, nil
	// The record and the steps say who the hosts are, and what the secrets hold.
	file.Registries, file.Proxy, file.Artifacts = nil, nil, nil
	file.Pools = slices.Clone(file.Pools)
	for i := range file.Pools {
		file.Pools[i].Hosts, file.Pools[i].HostsFrom, file.Pools[i].Files = nil, nil, nil
	}
	inputs := struct {
		File     config.Cluster
		UID      string
		Machines map[string]infra.Identity
	}{file, p.draft.UID, p.before.Infra.Machines}
	encoded, err := json.Marshal(inputs)
	return fmt.Sprintf("%x", sha256.Sum256(encoded)), err
}
