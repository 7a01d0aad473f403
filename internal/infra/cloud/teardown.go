package cloud

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

const destroyingStep = "infra/destroying"

// Teardown implements infra.Provider. It goes by the UID, so it also finds what a killed run did not record.
func (p *Provider) Teardown(ctx context.Context) (*infra.Changes, error) {
	o, err := p.readCloud(ctx, p.Store.Read())
	if err != nil {
		return nil, err
	}
	shared, err := o.snapshot.Teardown(ctx)
	if err != nil {
		return nil, err
	}
	steps := o.inPhases(shared.Balancer, o.deleteServerSteps(), shared.Rest)
	nothingFound := len(steps) == 0 && o.wasMade()
	if nothingFound && !o.record.Destroying {
		return nil, fail.Refused.Errorf("nothing of cluster %s is in this account, though the state says that it was made",
			p.Config.Name).
			Then("check that the credentials are those of the right account or project; "+
				"if everything was deleted by hand, delete the state too: %s", p.statePlace())
	}
	changes := &infra.Changes{Steps: steps, Kept: shared.Kept}
	changes.Price, changes.Warnings = o.price(ctx, true)
	if nothingFound {
		changes.Warnings = append(changes.Warnings, "nothing of the cluster is left in this account; "+
			"if the earlier destroy used another, its network and firewalls may still be there")
	}
	return changes, nil
}

// wasMade reports whether the record shows that something was created in the account.
func (o *observed) wasMade() bool {
	// A seed is saved only once the network and the firewalls exist.
	launched := func(m *machine) bool { return m.identity.ID != "" || m.identity.Server.Seed != "" }
	return o.record.Balancer.Outside != "" || slices.ContainsFunc(o.machines, launched)
}

// deleteServerSteps delete every server that has the cluster's UID.
func (o *observed) deleteServerSteps() (steps []plan.Step) {
	for _, m := range o.machines {
		if m.Server != nil {
			steps = append(steps, o.deleteStep(infra.MachineStep(m.Node), m))
		}
	}
	for _, s := range o.orphans {
		steps = append(steps, Delete(infra.MachineStep(s.ID), "server "+s.Name, func(ctx context.Context) error {
			return o.snapshot.Remove(ctx, &Machine{Slot: s.Slot, Address: s.Address, Server: &s})
		}))
	}
	return steps
}

// inPhases has each phase wait for all before it. Just before the last phase it records that the cluster is being destroyed,
// and no sooner, since from then on an empty account is taken for the right one.
func (o *observed) inPhases(phases ...[]plan.Step) (steps []plan.Step) {
	phases = slices.DeleteFunc(phases, func(phase []plan.Step) bool { return len(phase) == 0 })
	if len(phases) == 0 {
		return nil
	}
	mark := plan.Step{
		ID: destroyingStep, Summary: "record that the cluster is being destroyed", Next: "destroy again",
		Changes: []plan.Change{{Action: plan.Update, Subject: "state"}},
		Run: func(ctx context.Context) error {
			return o.Store.Write(ctx, func(r *infra.Record) { r.Destroying = true })
		},
	}
	for _, phase := range slices.Insert(phases, len(phases)-1, []plan.Step{mark}) {
		steps = append(steps, waitingFor(phase, steps)...)
	}
	return steps
}

// statePlace tells a user where to find the state.
func (p *Provider) statePlace() string {
	settings := p.Config.State
	if bucket := settings.S3; bucket != nil {
		return "s3://" + path.Join(bucket.Bucket, bucket.Prefix, p.Config.Name, "state.age")
	}
	return filepath.Join(settings.Path, p.Config.Name, "state.age")
}
