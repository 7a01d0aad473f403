package cluster

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// A Supervisor keeps the encryption key itself. One server is told to take each stage, and the others learn of it
// by restarting. No stage begins before all have the last, so every server can always read what any other writes.

func (c *Cluster) planSupervisedRotation(ctx context.Context, kind pki.Kind) (*plan.Plan, error) {
	at, err := c.standstill(ctx)
	if err != nil {
		return nil, err
	}
	first, err := c.first(ctx, at.stage)
	if err != nil {
		return nil, err
	}
	servers := first.draft.With(config.ControlPlane)
	statuses := make([]distro.KeyStatus, len(servers))
	err = eachAt(servers, func(i int, n *distro.Node) (err error) {
		statuses[i], err = c.keyStatus(ctx, n)
		return err
	})
	if err != nil {
		return nil, fail.Refused.Errorf("%w", err).Then("run slipway apply to bring every server up, then rotate again")
	}
	progress := keyProgressOf(statuses, c.ledger.read().RotatingKey)
	stages, err := keyStages(at.stage, servers, statuses, progress)
	if err != nil {
		return nil, err
	}
	// The machines are read again, because what is compared with them depends on the stage.
	result, err := c.planStages(ctx, at.machines, stages...)
	if err != nil {
		return nil, err
	}
	result.Warnings = append(result.Warnings, at.warnings...)
	if progress.begun {
		result.Warnings = append(result.Warnings, "this only finishes an earlier rotation; to start another, run it again afterwards")
	}
	return result, nil
}

func (c *Cluster) keyStatus(ctx context.Context, n *distro.Node) (distro.KeyStatus, error) {
	encryption := c.distro.PKI().Encryption()
	output, err := host.Output(ctx, c.conn(n.Name), encryption.Status(n))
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

// keyProgressOf goes by the servers. from is the digest of the keys that a recorded rotation set out to replace, or "".
func keyProgressOf(statuses []distro.KeyStatus, from string) keyProgress {
	has := func(stage distro.KeyStage) bool {
		return slices.ContainsFunc(statuses, func(s distro.KeyStatus) bool { return s.Stage == stage })
	}
	differ := slices.ContainsFunc(statuses, func(s distro.KeyStatus) bool { return s.Digest != statuses[0].Digest })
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
	case differ, from != "" && from != statuses[0].Digest:
		progress.reached = distro.KeySettled
	default:
		progress.begun = false
	}
	return progress
}

// keyStages returns the stages that are left. Each restarts the servers, and ends by telling one to take the next.
// A stage that was reached is always restarted. That also ends any pass over the Secrets, whether or not it still runs.
func keyStages(shape stage, servers []*distro.Node, statuses []distro.KeyStatus, progress keyProgress) ([]stage, error) {
	leader := servers[0]
	restarting := func(reached distro.KeyStage, why string, closing func(*planner) []plan.Step) stage {
		st := shape
		st.name, st.closing = string(reached), closing
		st.restarts = map[string]string{distro.Etcd: why, distro.APIServer: why}
		return st
	}
	start := shape
	start.closing = func(p *planner) []plan.Step {
		return []plan.Step{p.advanceKeyStep(leader, distro.KeySettled, distro.KeyPrepared, "make a new key")}
	}
	stages := []stage{
		start,
		restarting(distro.KeyPrepared, "to accept the new key", func(p *planner) []plan.Step {
			return []plan.Step{p.advanceKeyStep(leader, distro.KeyPrepared, distro.KeyRotated, "switch to the new key")}
		}),
		restarting(distro.KeyRotated, "to use the new key", func(p *planner) []plan.Step { return p.dropKeySteps(leader) }),
		restarting(distro.KeySettled, "to drop the old key", func(p *planner) []plan.Step { return p.keyRotatedSteps(leader) }),
	}
	switch {
	case progress.begun:
		stages = stages[slices.IndexFunc(stages, func(st stage) bool { return st.name == string(progress.reached) }):]
	case statuses[0].OneStep && len(servers) > 1:
		return nil, fail.Refused.Errorf("this kind of encryption key cannot be rotated in stages, and with several API servers any other way can lose Secrets").
			Then("scale to one control plane, rotate, and scale back")
	case statuses[0].OneStep:
		start.closing = func(p *planner) []plan.Step { return []plan.Step{p.rotateAtOnceStep(leader)} }
		stages = []stage{start, stages[len(stages)-1]}
	}
	if progress.unshared >= 0 {
		stages[0].opening = func(p *planner) []plan.Step { return []plan.Step{p.shareKeyStep(servers[progress.unshared])} }
	}
	if !progress.begun {
		stages[0].edit = func(r *record) { r.RotatingKey = statuses[0].Digest }
		stages[0].edits = []plan.Change{{Action: plan.Update, Subject: "state", Detail: "a rotation of the encryption key has begun"}}
	}
	return stages, nil
}

// supervisedRotationWarnings is rotationWarnings under a Supervisor.
func (c *Cluster) supervisedRotationWarnings() []string {
	if c.ledger.read().RotatingKey == "" {
		return nil
	}
	return []string{"the rotation of the encryption key has not finished; slipway rotate " + string(pki.Encryption) + " finishes it"}
}
