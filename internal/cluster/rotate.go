package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// rotator is what differs from one kind of rotation to the next.
type rotator struct {
	// subject names the keys.
	subject string
	// overrides are the API server's flags with which a user takes the keys out of slipway's hands.
	overrides []string
	// closing returns what must be done or seen once every node is at the secrets' stage, before the next.
	closing func(*planner) []plan.Step
	// warnings are given the secrets after the switch.
	warnings func(context.Context, *pki.Secrets) []string
}

func (c *Cluster) rotator(kind pki.Kind) rotator {
	switch kind {
	case pki.CAs:
		return rotator{"cluster, etcd and front-proxy CAs", []string{"client-ca-file", "tls-cert-file"}, (*planner).caSteps, c.caWarnings}
	case pki.ServiceAccount:
		return rotator{"service account key", []string{"service-account-key-file", "service-account-signing-key-file"}, (*planner).tokenSteps, c.tokenWarnings}
	}
	return rotator{"encryption key", []string{"encryption-provider-config"}, (*planner).rewriteSteps, encryptionWarnings}
}

// PlanRotation returns the steps that replace keys of one kind, from the recorded stage if that has begun.
func (c *Cluster) PlanRotation(ctx context.Context, kind pki.Kind) (*plan.Plan, error) {
	if err := c.mustExist(); err != nil {
		return nil, err
	}
	if err := c.distro.PKI().CanRotate(kind); err != nil {
		return nil, err
	}
	if kind == pki.Encryption && c.distro.PKI().Encryption() != nil {
		return c.planSupervisedRotation(ctx, kind)
	}
	secrets, err := c.rotationStart(kind)
	if err != nil {
		return nil, err
	}
	at, err := c.standstill(ctx)
	if err != nil {
		return nil, err
	}
	if r, command := c.ledger.read(), "rotate "+string(kind); r.justEnded(command) {
		p := &planner{before: r, survey: c.survey(ctx, at.stage.layout, c.newDraft(at.stage.layout, r.Versions), statusPatience)}
		if rest, err := p.finishing(command); rest != nil || err != nil {
			return rest, err
		}
	}
	if under := c.abandoned(); under != nil {
		at.warnings = append(at.warnings, fmt.Sprintf("this ends the unfinished rotation of the %s; afterwards run slipway rotate %s again", c.rotator(under.Kind).subject, under.Kind))
	}
	// A worker may miss only the last stage.
	if secrets.Rotation.Stage == pki.Drop {
		c.spareSilentWorkers(ctx, &at)
	}
	result, err := c.planStages(ctx, at.machines, c.rotationStages(at.stage, secrets)...)
	if err != nil {
		return nil, err
	}
	if secrets.Rotation.Stage == pki.Trust {
		secrets = secrets.Advance()
	}
	result.Warnings = slices.Concat(result.Warnings, at.warnings, c.rotator(kind).warnings(ctx, secrets))
	return result, nil
}

// rotationStart returns the secrets of the first stage to run. New keys stay in memory until that stage saves them.
func (c *Cluster) rotationStart(kind pki.Kind) (secrets *pki.Secrets, err error) {
	secrets, now := c.ledger.read().Secrets, c.options.Now()
	for _, flag := range c.rotator(kind).overrides {
		if _, given := c.config.Kubernetes.ExtraArgs.APIServer[flag]; given {
			return nil, fail.Refused.Errorf("kubernetes.extraArgs.apiServer sets %s, so the API servers would not follow the rotation", flag).
				Then("replace your own keys by editing their files, or remove the flag and apply")
		}
	}
	if kind != pki.CAs {
		if err := c.refuseExpiredCA(); err != nil {
			return nil, err
		}
	} else if c.abandoned() != nil {
		secrets = secrets.Abandon()
	}
	switch under := secrets.Rotation; {
	case under == nil:
		secrets, err = secrets.Rotate(kind, c.config.PKI, now)
	case under.Kind != kind:
		err = fail.Refused.Errorf("the rotation of the %s has not finished", c.rotator(under.Kind).subject).Then("run slipway rotate %s first", under.Kind)
	}
	if err == nil {
		err = pki.CheckOwnCAs(c.config.PKI, secrets, now)
	}
	if err != nil {
		return nil, err
	}
	// There is nothing to keep working under a CA that has ended.
	if kind == pki.CAs && secrets.Rotation.Stage == pki.Trust && secrets.ExpiredCA(now) {
		secrets = secrets.Advance().Advance()
	}
	return secrets, nil
}

// abandoned returns a rotation that must give way to that of the CAs, since it cannot finish under one that has expired.
func (c *Cluster) abandoned() *pki.Rotation {
	if secrets := c.ledger.read().Secrets; secrets.Rotation != nil && secrets.Rotation.Kind != pki.CAs && secrets.ExpiredCA(c.options.Now()) {
		return secrets.Rotation
	}
	return nil
}

func (c *Cluster) rotationStages(shape stage, secrets *pki.Secrets) (stages []stage) {
	kind := secrets.Rotation.Kind
	how := c.rotator(kind)
	for ; secrets.Rotation != nil; secrets = secrets.Advance() {
		st, reached := shape, secrets
		st.name, st.closing = string(reached.Rotation.Stage), how.closing
		if reached != c.ledger.read().Secrets {
			st.edit = func(r *record) { r.Secrets = reached }
			st.edits = []plan.Change{{Action: plan.Update, Subject: how.subject, Detail: map[pki.Stage]string{
				pki.Trust: "make new, and accept both", pki.Switch: "use the new, and accept both", pki.Drop: "accept only the new",
			}[reached.Rotation.Stage]}}
		}
		switch {
		case reached.Rotation.Stage == pki.Drop:
			st.closing = func(p *planner) []plan.Step { return p.finishRotation(how.closing(p)) }
		case reached.Rotation.Stage == pki.Switch && kind == pki.ServiceAccount:
			// A kubelet may have to start its node's API server, so it cannot follow them all within one stage.
			st.closing = nil
			stages = append(stages, st)
			st = shape
			st.name, st.closing, st.restarts = "tokens", how.closing, map[string]string{distro.Kubelet: "to fetch new tokens for its pods"}
		}
		stages = append(stages, st)
	}
	return stages
}

// finishRotation follows the steps with one that forgets the old keys.
func (p *planner) finishRotation(steps []plan.Step) []plan.Step {
	return inSequence(append(steps, plan.Step{
		ID: "cluster/rotated", Summary: "record that the rotation has finished",
		Changes: []plan.Change{{Action: plan.Update, Subject: "state"}},
		Next:    "check that " + p.StateLocation() + " can be written",
		Run: func(ctx context.Context) error {
			return p.ledger.write(ctx, func(r *record) {
				r.end("rotate " + string(r.Secrets.Rotation.Kind))
				r.Secrets = r.Secrets.Advance()
			})
		},
	})...)
}

func inSequence(steps ...plan.Step) []plan.Step {
	for i := 1; i < len(steps); i++ {
		steps[i].After = append(steps[i].After, steps[i-1].ID)
	}
	return steps
}

// rotationWarnings is for every command but the one that finishes it.
func (c *Cluster) rotationWarnings() []string {
	secrets, warnings := c.ledger.read().Secrets, c.ledger.read().loginRotationWarnings()
	if secrets == nil || secrets.Rotation == nil {
		return append(warnings, c.supervisedRotationWarnings()...)
	}
	under := secrets.Rotation
	return append(warnings, fmt.Sprintf("the rotation of the %s has stopped at its %s stage; slipway rotate %s finishes it",
		c.rotator(under.Kind).subject, under.Stage, under.Kind))
}

// strangerWarnings names the Nodes that a rotation cannot reach. With no API to ask, there is nothing to say.
func (c *Cluster) strangerWarnings(ctx context.Context, effect string) []string {
	live, _ := c.listNodes(ctx)
	strangers := slices.DeleteFunc(slices.Sorted(maps.Keys(live)), func(name string) bool {
		_, adopted := c.adopted[name]
		return adopted || c.ledger.read().Nodes[name].Roles != nil
	})
	if len(strangers) == 0 {
		return nil
	}
	return []string{"these Nodes are not slipway's, so " + effect + ": " + strings.Join(strangers, ", ")}
}

// again is the advice of a rotation's steps.
func (p *planner) again(first string) string {
	return fmt.Sprintf("%s, then run slipway rotate %s again", first, p.draft.Secrets.Rotation.Kind)
}
