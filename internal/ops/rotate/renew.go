package rotate

import (
	"cmp"
	"context"
	"time"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/lifecycle"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// PlanRenewal returns the steps that issue every certificate again.
func PlanRenewal(ctx context.Context, env *ops.Env) (*plan.Plan, error) {
	s, err := observeShape(ctx, env)
	if err != nil {
		return nil, err
	}
	secrets := s.inv.State.Secrets
	if err := cmp.Or(checkCAs(secrets, s.inv.Now), pki.CheckOwnCAs(env.Config.PKI, secrets, s.inv.Now)); err != nil {
		return nil, err
	}
	s.skipWorkersAfterExpiry(ctx)
	s.warnings = append(s.warnings, lifecycle.RotationWarnings(s.inv.State)...)

	stage := s.stage
	stage.Renewal = "renewal was asked for"
	if env.Spec.Distro.PKI().IssuesCertificates() {
		// No file of slipway's changes, so nothing else would restart it.
		stage.Restarts = map[string]string{distro.Kubelet: stage.Renewal}
	}
	return s.plan(ctx, stage)
}

func checkCAs(secrets *pki.Secrets, now time.Time) error {
	if !secrets.ExpiredCA(now) {
		return nil
	}
	return fail.Refused.Errorf("a CA has expired, so it can issue no certificate").
		Then("check this computer's clock; if it is right, run slipway rotate ca")
}
