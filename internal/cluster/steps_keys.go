package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// These are the steps between the restarts of a Supervisor's key rotation.

const (
	// keyAgreementLimit lets servers that have just restarted publish their stages.
	keyAgreementLimit = 2 * time.Minute
	// secretAllowance is the time for each Secret in a Supervisor's own pass, which writes about five a second.
	secretAllowance = 500 * time.Millisecond
	keyStatusPause  = time.Second
)

// keyProbe is written through each API server, to see which key that uses.
var keyProbe = kube.Ref{Kind: "Secret", Namespace: "kube-system", Name: "slipway-encryption-check"}

func keyStep(id string, n *distro.Node, summary string, run func(context.Context) error) plan.Step {
	return plan.Step{
		ID: "cluster/" + id, Node: n.Name, Summary: summary, Run: run,
		Changes: []plan.Change{{Action: plan.Update, Subject: "encryption key"}},
		Next:    "see the server's journal, then run slipway rotate " + string(pki.Encryption) + " again",
	}
}

// awaitKeyStage returns the server's status once all servers are at one of the stages.
func (p *planner) awaitKeyStage(ctx context.Context, n *distro.Node, stages ...distro.KeyStage) (status distro.KeyStatus, _ error) {
	err := wait.Paced(ctx, "the servers to agree on their keys", keyAgreementLimit, keyStatusPause, func(ctx context.Context) (err error) {
		status, err = p.keyStatus(ctx, n)
		switch {
		case err != nil:
			return err
		case status.Trouble != "":
			return errors.New(status.Trouble)
		case !slices.Contains(stages, status.Stage):
			return wait.Permanent(fmt.Errorf("they are at the stage %s, and not at %s", status.Stage, stages[0]))
		}
		return nil
	})
	return status, err
}

func (p *planner) advanceKeyStep(n *distro.Node, from, to distro.KeyStage, summary string) plan.Step {
	return keyStep("key", n, summary, func(ctx context.Context) error {
		if _, err := p.awaitKeyStage(ctx, n, from); err != nil {
			return err
		}
		return p.conn(n.Name).Run(ctx, p.distro.PKI().Encryption().Advance(n, to))
	})
}

func (p *planner) shareKeyStep(n *distro.Node) plan.Step {
	return keyStep("key/share", n, "save the key that only this server has", func(ctx context.Context) error {
		status, err := p.keyStatus(ctx, n)
		if err != nil {
			return err
		}
		if !status.Unshared {
			return errors.New("the earlier rotation has gone on since the plan")
		}
		return p.conn(n.Name).Run(ctx, p.distro.PKI().Encryption().Share(n))
	})
}

// dropKeySteps lets the old key go only once etcd shows that nothing needs it. The Supervisor itself does not look.
func (p *planner) dropKeySteps(n *distro.Node) []plan.Step {
	rewrite := keyStep("secrets", n, "write every Secret again, and check in etcd that none is left", func(ctx context.Context) error {
		// The pass of an earlier run may have ended between the plan and the restarts.
		status, err := p.awaitKeyStage(ctx, n, distro.KeyRotated, distro.KeySettled)
		if err != nil {
			return err
		}
		if err := p.checkWriters(ctx, status.Prefix); err != nil {
			return err
		}
		return p.rewriteSecretsUnder(ctx, status.Prefix)
	})
	rewrite.Changes = []plan.Change{{Action: plan.Update, Subject: "every Secret's encryption", Detail: "its content stays the same"}}
	drop := keyStep("key", n, "drop the old key", func(ctx context.Context) error {
		status, err := p.awaitKeyStage(ctx, n, distro.KeyRotated, distro.KeySettled)
		if err != nil || status.Stage == distro.KeySettled {
			return err
		}
		return p.runKeyPass(ctx, n, status, p.distro.PKI().Encryption().Advance(n, distro.KeySettled))
	})
	return inSequence(rewrite, drop)
}

// checkWriters returns nil once every API server encrypts with the key. One that did not could write after the last look at etcd.
func (p *planner) checkWriters(ctx context.Context, prefix string) error {
	for _, n := range p.draft.With(config.ControlPlane) {
		err := p.withAPIOf(ctx, []string{n.Name}, n.Name+" to use the new key", func(ctx context.Context, client api) error {
			probe := kube.Build("v1", keyProbe, &corev1.Secret{Data: map[string][]byte{"server": []byte(n.Name)}})
			if err := client.Apply(ctx, probe); err != nil {
				return err
			}
			stale, err := p.secretsNotUnder(ctx, prefix)
			if err == nil && slices.Contains(stale, keyProbe.Namespace+"/"+keyProbe.Name) {
				err = errors.New("it still writes Secrets with another key")
			}
			live, getErr := client.Get(ctx, keyProbe)
			if live == nil {
				return errors.Join(err, getErr)
			}
			return errors.Join(err, client.Delete(ctx, live))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) rotateAtOnceStep(n *distro.Node) plan.Step {
	return keyStep("key", n, "make a new key, and write every Secret again", func(ctx context.Context) error {
		status, err := p.awaitKeyStage(ctx, n, distro.KeySettled)
		if err != nil {
			return err
		}
		return p.runKeyPass(ctx, n, status, p.distro.PKI().Encryption().RotateAtOnce(n))
	})
}

// runKeyPass starts the server's own pass over the Secrets, and waits until that has dropped the old key.
// A pass that has failed leaves the stage as it is, so the wait also looks for its Event, and is only as long as the pass can take.
func (p *planner) runKeyPass(ctx context.Context, n *distro.Node, before distro.KeyStatus, start host.Cmd) error {
	// No Secret starts with this, so all are listed.
	all, err := p.secretsNotUnder(ctx, "\xff")
	if err != nil {
		return err
	}
	reason := p.distro.PKI().Encryption().FailureReason()
	var earlier map[string]string
	err = p.withAPI(ctx, "the API", func(ctx context.Context, client api) (err error) {
		earlier, err = client.NodeEvents(ctx, reason)
		return err
	})
	if err != nil {
		return err
	}
	if err := p.conn(n.Name).Run(ctx, start); err != nil {
		return err
	}
	limit := keyAgreementLimit + time.Duration(len(all))*secretAllowance
	return wait.Paced(ctx, n.Name+" to drop the old key", limit, keyStatusPause, func(ctx context.Context) error {
		status, err := p.keyStatus(ctx, n)
		switch {
		case err != nil:
			return err
		case status.Stage == distro.KeySettled && status.Digest != before.Digest && !status.Unshared:
			return nil
		case status.Trouble == "":
			return wait.Permanent(errors.New("it has stopped, as it does when the server restarts"))
		}
		client, err := p.readyAPI(ctx, p.apiServers)
		if err != nil {
			return err
		}
		failures, err := client.NodeEvents(ctx, reason)
		for version, message := range failures {
			if _, old := earlier[version]; !old {
				return wait.Permanent(errors.New(message))
			}
		}
		return errors.Join(errors.New(status.Trouble), err)
	})
}

func (p *planner) keyRotatedSteps(n *distro.Node) []plan.Step {
	step := keyStep("rotated", n, "record that the rotation has finished", func(ctx context.Context) error {
		if _, err := p.awaitKeyStage(ctx, n, distro.KeySettled); err != nil {
			return err
		}
		return p.ledger.write(ctx, func(r *record) { r.RotatingKey = "" })
	})
	step.Changes = []plan.Change{{Action: plan.Update, Subject: "state"}}
	return []plan.Step{step}
}
