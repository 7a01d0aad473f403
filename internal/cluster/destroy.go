package cluster

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/preflight"
)

// PlanDestroy returns the steps that remove the cluster. The state goes last, so a killed run can be repeated.
func (c *Cluster) PlanDestroy(ctx context.Context) (*plan.Plan, error) {
	result := &plan.Plan{Cluster: c.Name()}
	if !c.exists {
		return result, nil
	}
	remove, summary := c.teardownSteps, "delete the state, with the CAs and keys"
	if c.Attached() {
		remove, summary = c.detachSteps, "delete the state"
	}
	if err := remove(ctx, result); err != nil {
		return nil, err
	}
	result.Add(plan.Step{
		ID: recordStep, Summary: summary, Changes: []plan.Change{{Action: plan.Delete, Subject: c.StateLocation()}},
		Next: "destroy again", Run: c.ledger.store.Delete, After: stepIDs(result.Steps),
	})
	return result, result.Seal()
}

// teardownSteps leave the add-ons to go with the machines.
func (c *Cluster) teardownSteps(ctx context.Context, result *plan.Plan) error {
	steps, err := c.provider.Teardown(ctx)
	if err != nil {
		return err
	}
	if c.provider.Sketch().Borrowed {
		leaving, err := c.uninstallSteps(ctx)
		if err != nil {
			return err
		}
		for i := range steps {
			steps[i].After = append(steps[i].After, stepIDs(leaving)...)
		}
		steps = append(leaving, steps...)
	}
	adopted, warnings, err := c.releaseSteps(ctx)
	if err != nil {
		return err
	}
	for i := range steps {
		// Adopted workers are reached through the control planes.
		steps[i].After = append(steps[i].After, stepIDs(adopted)...)
	}
	result.Steps, result.Warnings = append(adopted, steps...), warnings
	c.bill(result)
	return nil
}

func stepIDs(steps []plan.Step) []string {
	var ids []string
	for _, step := range steps {
		ids = append(ids, step.ID)
	}
	return ids
}

// uninstallSteps covers every host on record, in the file or not. Those in trouble come last,
// so that their failure does not cancel the work on the others.
func (c *Cluster) uninstallSteps(ctx context.Context) ([]plan.Step, error) {
	layout, err := c.provider.Observe(ctx)
	if err != nil {
		return nil, err
	}
	var first, last []plan.Step
	for _, name := range slices.Sorted(maps.Keys(c.ledger.Read().Machines)) {
		if layout.Machines[name].Trouble != nil {
			last = append(last, c.uninstallStep(name))
		} else {
			first = append(first, c.uninstallStep(name))
		}
	}
	for i := range last {
		last[i].After = stepIDs(first)
	}
	return append(first, last...), nil
}

// releaseSteps covers the adopted workers. Those come and go, so one that does not answer is only a warning.
func (c *Cluster) releaseSteps(ctx context.Context) (steps []plan.Step, warnings []string, _ error) {
	if len(c.adopted) == 0 {
		return nil, nil, nil
	}
	if _, err := c.observeProvided(ctx); err != nil {
		return nil, nil, err
	}
	names := slices.Sorted(maps.Keys(c.adopted))
	for i, silent := range c.silent(ctx, names) {
		if silent {
			warnings = append(warnings, names[i]+" joined by itself and does not answer, so it keeps what slipway installed")
		} else {
			steps = append(steps, c.uninstallStep(names[i]))
		}
	}
	return steps, warnings, nil
}

// silent reports, for each machine, whether slipway fails to log in to it.
func (c *Cluster) silent(ctx context.Context, names []string) []bool {
	silent := make([]bool, len(names))
	_ = each(names, func(name string) error {
		silent[slices.Index(names, name)] = c.conn(name).Connect(ctx) != nil
		return nil
	})
	return silent
}

// uninstallStep takes the cluster off one machine that the provider can connect to. It needs nothing of
// the file, and leaves the Node and any etcd member to the caller.
func (c *Cluster) uninstallStep(name string) plan.Step {
	return plan.Step{
		ID: nodeStep(name, "uninstall"), Node: name, Summary: "remove what slipway installed on the host",
		Changes: []plan.Change{
			{Action: plan.Delete, Subject: "services, programs, keys and network rules"},
			{Action: plan.Delete, Subject: "pods, images and etcd's data", Detail: "mounted volumes are unmounted, never emptied"},
		},
		Next: "fix the cause, then run the command again",
		Run: func(ctx context.Context) error {
			if err := c.awaitLogin(ctx, name, runningLoginLimit); err != nil {
				return fail.Failed.Errorf("the host still holds the cluster's keys and services: %w", err).
					Then("bring it back and run the command again; to give up on a destroy whose host is gone for good, delete %s", c.StateLocation())
			}
			return c.uninstall(ctx, name)
		},
	}
}

func (c *Cluster) uninstall(ctx context.Context, name string) error {
	conn, r := c.conn(name), c.ledger.read()
	facts, err := host.Gather(ctx, conn, c.options.Now)
	switch {
	case err != nil:
		return err
	case facts.Cluster == "":
		// A host that has the cluster's CA is the cluster's, even without a marker.
		vitals, err := host.Examine(ctx, conn)
		if err != nil || !preflight.Ours(r.Secrets, vitals.CAs) {
			return err
		}
		if err := (node.Claim{UID: r.UID, Joined: true}).Stake(ctx, conn); err != nil {
			return err
		}
	case facts.Cluster != r.UID:
		c.options.Log.Warn(name + " belongs to another slipway cluster, so it was left as it is")
	}
	return node.Uninstall(ctx, conn, r.UID)
}
