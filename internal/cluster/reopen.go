package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

const reopenedStep = "cluster/reopened"

// planReopening returns nil unless a node is out of reach, and the way to it is among the provider's repairs.
// A whole plan needs every node read, so it could never make the repair that lets slipway in.
func (c *Cluster) planReopening(ctx context.Context) (*plan.Plan, error) {
	steps, behind := c.provided.changes.AccessRepair.Steps, c.provided.changes.AccessRepair.Behind
	var shut []string
	for i, silent := range c.silent(ctx, behind) {
		if silent {
			shut = append(shut, behind[i])
		}
	}
	if shut == nil {
		return nil, nil
	}
	result := &plan.Plan{Cluster: c.Name(), Steps: slices.Clone(steps), Warnings: []string{
		fmt.Sprintf("slipway cannot log in to %s, so this plan only repairs the way there; any other change takes another apply", strings.Join(shut, ", ")),
	}}
	result.Add(plan.Step{
		ID: reopenedStep, Summary: "read the nodes, and see whether more is to be done", After: plan.IDs(steps),
		Changes: []plan.Change{{Action: plan.Verify, Subject: "SSH to every node"}},
		Next:    "check that allow.ssh covers this computer, then apply again", Run: c.reopened,
	})
	r := c.ledger.read()
	basis, err := c.basis(r.UID, r)
	result.Basis = basis
	return result, cmp.Or(err, result.Seal())
}

// reopened does nothing that the user has not seen, but for copying the state.
func (c *Cluster) reopened(ctx context.Context) error {
	c.Refresh()
	rest, err := c.Plan(ctx)
	if err != nil {
		return fail.Failed.Errorf("the cloud's part is repaired, but planning the rest failed: %w", err)
	}
	if slices.ContainsFunc(rest.Steps, func(step plan.Step) bool { return step.ID != finalCopyStep }) {
		return fail.Failed.Errorf("the cloud's part is repaired, and there are changes that this plan could not show").Then("apply again")
	}
	return plan.Run(ctx, rest, nil)
}

// refuseShutBastion keeps a node that may be sound from being taken for dead, and removed without a drain.
func (c *Cluster) refuseShutBastion(ctx context.Context, behind string) error {
	if c.config.Provider.Cloud() == nil {
		return nil
	}
	if err := c.conn(infra.Bastion).Connect(ctx); err != nil {
		return fail.Refused.Errorf("slipway cannot tell whether %s is alive, because the bastion does not answer: %s", behind, headline(err)).
			Then("run slipway apply, which repairs a bastion that is stopped or deleted; delete one that hangs in the cloud's console first")
	}
	return nil
}
