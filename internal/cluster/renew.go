package cluster

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

const renewedStep = "cluster/renewed"

// PlanRenewal is Plan, with every certificate issued again.
func (c *Cluster) PlanRenewal(ctx context.Context) (*plan.Plan, error) {
	at, err := c.standstill(ctx)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(c.refuseExpiredCA(), pki.CheckOwnCAs(c.config.PKI, c.ledger.read().Secrets, c.options.Now())); err != nil {
		return nil, err
	}
	c.spareSilentWorkers(ctx, &at)
	at.stage.renewal = "renewal was asked for"
	if c.supervisor != nil {
		at.stage.restarts = map[string]string{distro.Kubelet: at.stage.renewal}
	}
	result, err := c.planStages(ctx, at.machines, at.stage)
	if err != nil {
		return nil, err
	}
	result.Warnings = slices.Concat(result.Warnings, at.warnings, c.rotationWarnings())
	return result, nil
}

func (c *Cluster) refuseExpiredCA() error {
	if !c.ledger.read().Secrets.ExpiredCA(c.options.Now()) {
		return nil
	}
	return fail.Refused.Errorf("a CA has expired, so it can issue no certificate").Then("check this computer's clock; if it is right, run slipway rotate ca")
}

// spareSilentWorkers goes on without the workers that do not answer, once certificates have expired:
// removing one takes the API, which is away until this has run. They stay in the record.
func (c *Cluster) spareSilentWorkers(ctx context.Context, at *standstill) {
	if !c.expired() {
		return
	}
	layout := at.stage.layout
	var workers []string
	for _, n := range layout.Nodes {
		if status := layout.Machines[n.Name].Status; !n.Has(config.ControlPlane) && !n.Has(config.Etcd) && (status == infra.Running || status == infra.Unusable) {
			workers = append(workers, n.Name)
		}
	}
	for i, silent := range c.silent(ctx, workers) {
		if silent {
			layout.Nodes = slices.DeleteFunc(layout.Nodes, func(n config.Node) bool { return n.Name == workers[i] })
			at.warnings = append(at.warnings, workers[i]+" does not answer, so it is left out; afterwards bring it back or remove it, and run slipway apply")
		}
	}
}

// standstill is the cluster's present shape, for a command that changes only keys.
type standstill struct {
	stage    stage
	machines []plan.Step
	warnings []string
}

// standstill refuses while the file has nodes or versions that are not applied.
func (c *Cluster) standstill(ctx context.Context) (at standstill, err error) {
	if err := cmp.Or(c.refuseMidRestore(), c.mustExist()); err != nil {
		return at, err
	}
	if err := Validate(c.config, c.options.Now()); err != nil {
		return at, err
	}
	provided, err := c.observeProvided(ctx)
	if err != nil {
		return at, err
	}
	at.warnings = c.reviewWorkers(ctx, provided)
	at.stage.layout = c.withAdopted(provided)
	if err := c.refuseUnsafeShape(at.stage.layout); err != nil {
		return at, err
	}
	if at.stage.versions, err = c.resolveVersions(ctx); err != nil {
		return at, err
	}
	if pending := c.ledger.read().unapplied(provided, at.stage.versions); len(pending) > 0 {
		return at, fail.Refused.Errorf("the file has changes that are not applied: %s", strings.Join(pending, ", ")).
			Then("run slipway apply, or undo the edit")
	}
	// Under an expired CA, apply could not finish it.
	if r := c.ledger.read(); r.upgrading() && !r.Secrets.ExpiredCA(c.options.Now()) {
		return at, fail.Refused.Errorf("an upgrade is unfinished").Then("run slipway apply, which also renews any certificate that is due")
	}
	at.machines, err = c.provider.Plan(ctx)
	return at, err
}

func (r *record) unapplied(provided *infra.Layout, versions artifact.Versions) (pending []string) {
	gone := writable(r.Nodes)
	for _, n := range provided.Nodes {
		delete(gone, n.Name)
		recorded, known := r.Nodes[n.Name]
		// An unusable host's own trouble is the thing to report.
		if !known && provided.Machines[n.Name].Status == infra.Unusable {
			return nil
		}
		if !known || n.Has(config.Etcd) && !recorded.HoldsData {
			pending = append(pending, "adding "+n.Name)
		}
		if machine := provided.Machines[n.Name]; machine.Outdated != "" && machine.Status != infra.Running {
			pending = append(pending, "replacing "+n.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if gone[name].Joined == (joinedRecord{}) {
			pending = append(pending, "removing "+name)
		}
	}
	if versions != r.Versions {
		pending = append(pending, "other versions")
	}
	return pending
}

// outgoing is what r.Outgoing becomes once the stage's certificates are issued.
func (p *planner) outgoing(r *record) time.Time { return r.firstEnd(maps.Keys(p.draft.pending)) }

// expired is lapsed, before there is a plan.
func (c *Cluster) expired() bool {
	r := c.ledger.read()
	end := r.firstEnd(maps.Keys(r.Certificates))
	return !end.IsZero() && !c.options.Now().Before(end)
}

// firstEnd is the earliest of Outgoing and the ends of those certificates that a control plane or an etcd member holds.
func (r *record) firstEnd(keys iter.Seq[string]) time.Time {
	first := r.Outgoing
	for key := range keys {
		name, _, _ := strings.Cut(key, "/")
		if roles := r.Nodes[name].Roles; !slices.Contains(roles, config.ControlPlane) && !slices.Contains(roles, config.Etcd) {
			continue
		}
		if old, err := r.Certificates[key].Certificate(); err == nil && (first.IsZero() || old.NotAfter.Before(first)) {
			first = old.NotAfter
		}
	}
	return first
}

// lapsed reports whether a control plane or an etcd member may hold an expired certificate. It can still look healthy,
// on connections made earlier, but a peer that restarts cannot reach it. So nothing then counts as serving.
func (p *planner) lapsed() bool {
	end := p.outgoing(p.before)
	return !end.IsZero() && !p.draft.now.Before(end)
}

func (p *planner) lapseWarnings() []string {
	if !p.lapsed() {
		return nil
	}
	return []string{"certificates have expired, so services restart on all nodes together; the API is away until they are back, and pods keep running"}
}

// renewedSteps clears the record's Outgoing. Workers play no part in that, so a broken one does not keep it set.
func (p *planner) renewedSteps() []plan.Step {
	if p.outgoing(p.before).IsZero() || p.previous != nil && len(p.draft.pending) == 0 {
		return nil
	}
	step := plan.Step{
		ID: renewedStep, Summary: "record that the old certificates are out of use", After: []string{recordStep, certificatesStep},
		Changes: []plan.Change{{Action: plan.Update, Subject: "state", Detail: "the control planes and etcd hold the new certificates"}},
		Next:    "check that " + p.StateLocation() + " can be written",
		Run: func(ctx context.Context) error {
			return p.ledger.write(ctx, func(r *record) { r.Outgoing = time.Time{} })
		},
	}
	for _, m := range p.members {
		if m.Has(config.ControlPlane) || m.Has(config.Etcd) {
			for _, s := range m.services {
				step.After = append(step.After, nodeStep(m.Name, s.Name))
			}
		}
	}
	return []plan.Step{step}
}
