package cluster

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/fail"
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
	if c.distro.PKI().IssuesCertificates() {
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
