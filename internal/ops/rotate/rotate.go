package rotate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
)

// A rotation has three stages, and each reaches every node before the next begins:
// both keys are trusted, then the new one is used, then the old one is dropped.

// rotation is what differs from one kind of key to the next.
type rotation struct {
	// overrides are the API server's flags with which a user takes the keys out of slipway's hands.
	overrides []string
	// after returns what must be done or seen once every node is at a stage, before the next.
	after func(stageSteps) []plan.Step
	// warnings is given the secrets after the switch.
	warnings func(*shape, *pki.Secrets) []string
}

func rotationOf(kind pki.Kind) rotation {
	switch kind {
	case pki.CAs:
		return rotation{[]string{"client-ca-file", "tls-cert-file"}, stageSteps.afterCAs, caWarnings}
	case pki.ServiceAccount:
		overrides := []string{"service-account-key-file", "service-account-signing-key-file"}
		return rotation{overrides, stageSteps.afterSigningKey, signingKeyWarnings}
	}
	return rotation{[]string{"encryption-provider-config"}, stageSteps.afterEncryptionKey, encryptionWarnings}
}

// Plan returns the steps that replace keys of one kind, from the recorded stage if that has begun.
func Plan(ctx context.Context, env *ops.Env, kind pki.Kind) (*plan.Plan, error) {
	p, err := planStages(ctx, env, kind)
	if err == nil && p.Purpose != plan.CopyState {
		p.Headline = "Rotates the " + lifecycle.KeysOf(kind)
	}
	return p, err
}

func planStages(ctx context.Context, env *ops.Env, kind pki.Kind) (*plan.Plan, error) {
	procedures := env.Spec.Distro.PKI()
	if err := cmp.Or(env.RequireCreated(), procedures.CanRotate(kind)); err != nil {
		return nil, err
	}
	if kind == pki.Encryption && procedures.Encryption() != nil {
		return planDistroKey(ctx, env)
	}
	current := env.Store.Read().Secrets
	first, err := firstSecrets(env.Config, current, kind, env.Now())
	if err != nil {
		return nil, err
	}
	s, err := observeShape(ctx, env)
	if err != nil {
		return nil, err
	}
	if err := s.requireAPIServers(kind); err != nil {
		return nil, err
	}
	if rest, err := env.PlanLeftOver(ctx, commandFor(kind), s.inv, s.stage.Layout); rest != nil || err != nil {
		return rest, err
	}

	if given := givesWay(current, s.inv.Now); given != nil {
		const text = "this ends the unfinished rotation of the %s; afterwards run slipway rotate %s again"
		s.warnings = append(s.warnings, fmt.Sprintf(text, lifecycle.KeysOf(given.Kind), given.Kind))
	}
	if first.Rotation.Stage == pki.Drop {
		// A worker may miss only the last stage.
		s.skipWorkersAfterExpiry(ctx)
	}
	switched := first
	if first.Rotation.Stage == pki.Trust {
		switched = first.Advance()
	}
	s.warnings = slices.Concat(s.warnings, lifecycle.CutOffWarnings(s.inv, kind), rotationOf(kind).warnings(s, switched))
	return s.plan(ctx, s.rotationStages(first)...)
}

func commandFor(kind pki.Kind) string { return "rotate " + string(kind) }

// firstSecrets returns the secrets of the first stage to run. New keys stay in memory until that stage saves them.
func firstSecrets(cfg *config.Cluster, secrets *pki.Secrets, kind pki.Kind, now time.Time) (_ *pki.Secrets, err error) {
	for _, flag := range rotationOf(kind).overrides {
		if _, given := cfg.Kubernetes.ExtraArgs.APIServer[flag]; given {
			const text = "kubernetes.extraArgs.apiServer sets %s, so the API servers would not follow the rotation"
			return nil, fail.Refused.Errorf(text, flag).
				Then("replace your own keys by editing their files, or remove the flag and apply")
		}
	}
	if kind != pki.CAs {
		if err := checkCAs(secrets, now); err != nil {
			return nil, err
		}
	} else if givesWay(secrets, now) != nil {
		secrets = secrets.Abandon()
	}

	switch unfinished := secrets.Rotation; {
	case unfinished == nil:
		secrets, err = secrets.Rotate(kind, cfg.PKI, now)
	case unfinished.Kind != kind:
		err = fail.Refused.Errorf("the rotation of the %s has not finished", lifecycle.KeysOf(unfinished.Kind)).
			Then("run slipway rotate %s first", unfinished.Kind)
	}
	if err != nil {
		return nil, err
	}
	if err := pki.CheckOwnCAs(cfg.PKI, secrets, now); err != nil {
		return nil, err
	}
	if kind == pki.CAs && secrets.Rotation.Stage == pki.Trust && secrets.ExpiredCA(now) {
		// There is nothing to keep working under a CA that has expired, so only the last stage runs.
		secrets = secrets.Advance().Advance()
	}
	return secrets, nil
}

// givesWay returns a rotation that must give way to that of the CAs, since it cannot finish under one that has expired.
func givesWay(secrets *pki.Secrets, now time.Time) *pki.Rotation {
	if secrets.Rotation != nil && secrets.Rotation.Kind != pki.CAs && secrets.ExpiredCA(now) {
		return secrets.Rotation
	}
	return nil
}

// rotationStages returns the stages that are left, starting with the one that the secrets are at.
func (s *shape) rotationStages(first *pki.Secrets) (stages []model.Stage) {
	kind := first.Rotation.Kind
	after := rotationOf(kind).after
	for secrets := first; secrets.Rotation != nil; secrets = secrets.Advance() {
		stage := s.stage
		stage.Name = string(secrets.Rotation.Stage)
		if secrets != s.inv.State.Secrets {
			stage.Patch = patchTo(secrets)
		}
		switch {
		case secrets.Rotation.Stage == pki.Drop:
			stage.ClosingSteps = s.around(func(steps stageSteps) []plan.Step { return plan.Groups(after(steps), steps.finish(kind)) })
			stages = append(stages, stage)
		case secrets.Rotation.Stage == pki.Switch && kind == pki.ServiceAccount:
			// A kubelet may have to start its node's API server, so it cannot follow them all within one stage.
			tokens := s.stage
			tokens.Name = "tokens"
			tokens.Restarts = map[string]string{distro.Kubelet: "to fetch new tokens for its pods"}
			tokens.ClosingSteps = s.around(after)
			stages = append(stages, stage, tokens)
		default:
			stage.ClosingSteps = s.around(after)
			stages = append(stages, stage)
		}
	}
	return stages
}

func patchTo(secrets *pki.Secrets) record.Patch {
	details := map[pki.Stage]string{
		pki.Trust:  "make new, and accept both",
		pki.Switch: "use the new, and accept both",
		pki.Drop:   "accept only the new",
	}
	return record.Patch{
		Edit: func(st *record.State) { st.Secrets = secrets },
		Changes: []plan.Change{{
			Action: plan.Update, Subject: lifecycle.KeysOf(secrets.Rotation.Kind), Detail: details[secrets.Rotation.Stage],
		}},
	}
}

// finish forgets the old keys.
func (s stageSteps) finish(kind pki.Kind) []plan.Step {
	return []plan.Step{finishStep(s.env, func(st *record.State) {
		st.EndCommand(commandFor(kind))
		st.Secrets = st.Secrets.Advance()
	})}
}

func finishStep(env *ops.Env, edit func(*record.State)) plan.Step {
	return plan.Step{
		ID: "cluster/rotated", Summary: "record that the rotation has finished", Phase: plan.Saving, Plumbing: true,
		Changes: []plan.Change{{Action: plan.Update, Subject: "state"}},
		Next:    reconcile.CheckWritable(env.Store.Location()),
		Run:     func(ctx context.Context) error { return env.Store.Update(ctx, edit) },
	}
}
