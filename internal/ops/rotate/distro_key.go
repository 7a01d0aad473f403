package rotate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// Some distributions keep the encryption key themselves. One server is told to take each stage, and the others learn of it
// by restarting. No stage begins before all have the last, so every server can always read what any other writes.

func planDistroKey(ctx context.Context, env *ops.Env) (*plan.Plan, error) {
	s, err := observeShape(ctx, env)
	if err != nil {
		return nil, err
	}
	if err := s.requireAPIServers(pki.Encryption); err != nil {
		return nil, err
	}
	// The stages depend on what the servers say, and the command that asks them depends on their facts.
	known, err := env.Observer().Nodes(ctx, s.inv, s.stage, remote.RunningLogin)
	if err != nil {
		return nil, err
	}
	servers := known.Draft.With(config.ControlPlane)
	statuses, failures := wait.Map(servers, func(n *distro.Node) (distro.KeyStatus, error) { return keyStatus(ctx, env, n) })
	if err := errors.Join(failures...); err != nil {
		return nil, fail.Refused.Errorf("%w", err).Then("run slipway apply to bring every server up, then rotate again")
	}
	progress := keyProgressOf(statuses, s.inv.State.RotatingKey)
	stages, err := s.keyStages(servers, statuses[0], progress)
	if err != nil {
		return nil, err
	}
	if progress.begun {
		s.warnings = append(s.warnings, "this only finishes an earlier rotation; to start another, run it again afterwards")
	}
	return s.plan(ctx, stages...)
}

func keyStatus(ctx context.Context, env *ops.Env, n *distro.Node) (distro.KeyStatus, error) {
	encryption := env.Spec.Distro.PKI().Encryption()
	output, err := host.Output(ctx, env.Remote.Host(n.Name), encryption.Status(n))
	if err != nil {
		return distro.KeyStatus{}, fmt.Errorf("reading the encryption stage of %s: %w", n.Name, err)
	}
	return encryption.ParseStatus(output)
}

// keyProgress is how far a rotation has got.
type keyProgress struct {
	begun bool
	// reached is the furthest stage that any server has.
	reached distro.KeyStage
	// unshared is the index of a server whose key the others cannot get, or -1.
	unshared int
}

// keyProgressOf works out from the servers' reports how far a rotation has got.
// from is the digest of the keys that a recorded rotation set out to replace, or "".
func keyProgressOf(statuses []distro.KeyStatus, from string) keyProgress {
	has := func(stage distro.KeyStage) bool {
		return slices.ContainsFunc(statuses, func(s distro.KeyStatus) bool { return s.Stage == stage })
	}
	keysDiffer := slices.ContainsFunc(statuses, func(s distro.KeyStatus) bool { return s.Digest != statuses[0].Digest })
	keysChanged := from != "" && from != statuses[0].Digest

	progress := keyProgress{begun: true, unshared: slices.IndexFunc(statuses, func(s distro.KeyStatus) bool { return s.Unshared })}
	switch {
	case progress.unshared >= 0:
		progress.reached = distro.KeyPrepared
	case has(distro.KeyRotated) && has(distro.KeySettled):
		// No server rotates before all have prepared, so the settled ones are ahead.
		progress.reached = distro.KeySettled
	case has(distro.KeyRotated):
		progress.reached = distro.KeyRotated
	case has(distro.KeyPrepared):
		progress.reached = distro.KeyPrepared
	case keysDiffer || keysChanged:
		progress.reached = distro.KeySettled
	default:
		progress.begun = false
	}
	return progress
}

// keyStages returns the stages that are left. Each restarts the servers, and ends by telling the first to take the next.
// A stage that was reached is always restarted. That also ends any pass over the Secrets, whether or not it still runs.
// status is the first server's.
func (s *shape) keyStages(servers []*distro.Node, status distro.KeyStatus, progress keyProgress) ([]model.Stage, error) {
	on := func(server *distro.Node, steps func(keySteps) []plan.Step) func(*model.Transition) []plan.Step {
		return s.around(func(stage stageSteps) []plan.Step { return steps(keySteps{stage, server}) })
	}
	restarting := func(reached distro.KeyStage, why string, after func(keySteps) []plan.Step) model.Stage {
		stage := s.stage
		stage.Name = string(reached)
		stage.Restarts = map[string]string{distro.Etcd: why, distro.APIServer: why}
		stage.ClosingSteps = on(servers[0], after)
		return stage
	}
	later := []model.Stage{
		restarting(distro.KeyPrepared, "to accept the new key", keySteps.switchKey),
		restarting(distro.KeyRotated, "to use the new key", keySteps.dropOldKey),
		restarting(distro.KeySettled, "to drop the old key", keySteps.recordFinished),
	}

	if progress.begun {
		left := later[slices.IndexFunc(later, func(stage model.Stage) bool { return stage.Name == string(progress.reached) }):]
		if progress.unshared >= 0 {
			left[0].OpeningSteps = on(servers[progress.unshared], keySteps.shareKey)
		}
		return left, nil
	}

	start := s.stage
	start.Patch = record.Patch{
		Edit:    func(st *record.State) { st.RotatingKey = status.Digest },
		Changes: []plan.Change{{Action: plan.Update, Subject: "state", Detail: "a rotation of the encryption key has begun"}},
	}
	switch {
	case !status.OneStep:
		start.ClosingSteps = on(servers[0], keySteps.makeKey)
		return append([]model.Stage{start}, later...), nil
	case len(servers) == 1:
		start.ClosingSteps = on(servers[0], keySteps.rotateAtOnce)
		return []model.Stage{start, later[len(later)-1]}, nil
	}
	const text = "this kind of encryption key cannot be rotated in stages, and with several API servers any other way can lose Secrets"
	return nil, fail.Refused.Errorf(text).Then("scale to one control plane, rotate, and scale back")
}
