package rotate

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
	"slipway/internal/kubeobj"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const (
	// keyAgreementLimit lets servers that have just restarted publish their stages.
	keyAgreementLimit = 2 * time.Minute
	// secretAllowance is the time for each Secret in a distribution's own pass, which writes about five a second.
	secretAllowance = 500 * time.Millisecond
	keyStatusPause  = time.Second
)

// keyProbe is written through each API server, to see which key that uses.
var keyProbe = kubeobj.Ref{Kind: "Secret", Namespace: "kube-system", Name: "slipway-encryption-check"}

// keySteps makes the steps between the restarts of a distribution's own key rotation. They all work on one server.
type keySteps struct {
	stageSteps
	server *distro.Node
}

func (k keySteps) encryption() distro.Encryption { return k.Spec.Distro.PKI().Encryption() }

func (k keySteps) command(ctx context.Context, cmd host.Cmd) error {
	return k.env.Remote.Host(k.server.Name).Run(ctx, cmd)
}

// onServer completes a step with the server and the advice.
func (k keySteps) onServer(step plan.Step) plan.Step {
	step.Node = k.server.Name
	step.Next = again("see the server's journal", pki.Encryption)
	return step
}

func (k keySteps) step(id, summary string, run func(context.Context) error) plan.Step {
	return k.onServer(plan.Step{
		ID: id, Summary: summary, Changes: []plan.Change{{Action: plan.Update, Subject: "encryption key"}}, Run: run,
	})
}

// awaitStage returns the server's status once all servers are at one of the stages.
func (k keySteps) awaitStage(ctx context.Context, stages ...distro.KeyStage) (status distro.KeyStatus, _ error) {
	err := wait.Paced(ctx, "the servers to agree on their keys", keyAgreementLimit, keyStatusPause, func(ctx context.Context) (err error) {
		status, err = keyStatus(ctx, k.env, k.server)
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

func (k keySteps) makeKey() []plan.Step {
	return k.advance(distro.KeySettled, distro.KeyPrepared, "make a new key")
}

func (k keySteps) switchKey() []plan.Step {
	return k.advance(distro.KeyPrepared, distro.KeyRotated, "switch to the new key")
}

func (k keySteps) advance(from, to distro.KeyStage, summary string) []plan.Step {
	return []plan.Step{k.step("cluster/key", summary, func(ctx context.Context) error {
		if _, err := k.awaitStage(ctx, from); err != nil {
			return err
		}
		return k.command(ctx, k.encryption().Advance(k.server, to))
	})}
}

func (k keySteps) shareKey() []plan.Step {
	return []plan.Step{k.step("cluster/key/share", "save the key that only this server has", func(ctx context.Context) error {
		status, err := keyStatus(ctx, k.env, k.server)
		if err != nil {
			return err
		}
		if !status.Unshared {
			return errors.New("the earlier rotation has gone on since the plan")
		}
		return k.command(ctx, k.encryption().Share(k.server))
	})}
}

// dropOldKey lets the old key go only once etcd shows that nothing needs it. The distribution itself does not look.
func (k keySteps) dropOldKey() []plan.Step {
	rewrite := k.onServer(rewriteStep(func(ctx context.Context) error {
		// The pass of an earlier run may have ended between the plan and the restarts.
		status, err := k.awaitStage(ctx, distro.KeyRotated, distro.KeySettled)
		if err != nil {
			return err
		}
		if err := k.checkWriters(ctx, status.Prefix); err != nil {
			return err
		}
		return k.rewriteSecrets(ctx, status.Prefix)
	}))
	drop := k.step("cluster/key", "drop the old key", func(ctx context.Context) error {
		status, err := k.awaitStage(ctx, distro.KeyRotated, distro.KeySettled)
		if err != nil || status.Stage == distro.KeySettled {
			return err
		}
		return k.runPass(ctx, status, k.encryption().Advance(k.server, distro.KeySettled))
	})
	return plan.Sequence(rewrite, drop)
}

// checkWriters returns nil once every API server encrypts with the key. One that did not could write after the last look at etcd.
func (k keySteps) checkWriters(ctx context.Context, prefix string) error {
	for _, n := range k.Draft.With(config.ControlPlane) {
		check := func(ctx context.Context, server remote.Server) error { return k.checkWriter(ctx, server, prefix) }
		if err := k.env.Remote.WithAPI(ctx, []string{n.Name}, n.Name+" to use the new key", check); err != nil {
			return err
		}
	}
	return nil
}

func (k keySteps) checkWriter(ctx context.Context, server remote.Server, prefix string) error {
	probe := kubeobj.Build("v1", keyProbe, &corev1.Secret{Data: map[string][]byte{"server": []byte(server.ControlPlane)}})
	if err := server.Apply(ctx, probe); err != nil {
		return err
	}
	stale, err := k.secretsWithout(ctx, prefix)
	if err == nil && slices.Contains(stale, keyProbe.Namespace+"/"+keyProbe.Name) {
		err = errors.New("it still writes Secrets with another key")
	}
	live, getErr := server.Get(ctx, keyProbe)
	if live == nil {
		return errors.Join(err, getErr)
	}
	return errors.Join(err, server.Delete(ctx, live))
}

func (k keySteps) rotateAtOnce() []plan.Step {
	return []plan.Step{k.step("cluster/key", "make a new key, and write every Secret again", func(ctx context.Context) error {
		status, err := k.awaitStage(ctx, distro.KeySettled)
		if err != nil {
			return err
		}
		return k.runPass(ctx, status, k.encryption().RotateAtOnce(k.server))
	})}
}

// runPass starts the server's own pass over the Secrets, and waits until that has dropped the old key.
// A pass that has failed leaves the stage as it is, so the wait also looks for its Event, and is only as long as the pass can take.
func (k keySteps) runPass(ctx context.Context, before distro.KeyStatus, start host.Cmd) error {
	// No Secret starts with this, so all are listed.
	all, err := k.secretsWithout(ctx, "\xff")
	if err != nil {
		return err
	}
	var earlierFailures map[string]string
	err = k.withAPI(ctx, "the API", func(ctx context.Context, server remote.Server) (err error) {
		earlierFailures, err = server.NodeEvents(ctx, k.encryption().FailureReason())
		return err
	})
	if err != nil {
		return err
	}
	if err := k.command(ctx, start); err != nil {
		return err
	}
	limit := keyAgreementLimit + time.Duration(len(all))*secretAllowance
	return wait.Paced(ctx, k.server.Name+" to drop the old key", limit, keyStatusPause, func(ctx context.Context) error {
		status, err := keyStatus(ctx, k.env, k.server)
		switch {
		case err != nil:
			return err
		case status.Stage == distro.KeySettled && status.Digest != before.Digest && !status.Unshared:
			return nil
		case status.Trouble == "":
			return wait.Permanent(errors.New("it has stopped, as it does when the server restarts"))
		}
		return errors.Join(errors.New(status.Trouble), k.newFailure(ctx, earlierFailures))
	})
}

// newFailure returns a permanent error if the pass has reported one that is not among the earlier.
func (k keySteps) newFailure(ctx context.Context, earlier map[string]string) error {
	server, err := k.env.Remote.ReadyAPI(ctx, k.APIServers())
	if err != nil {
		return err
	}
	failures, err := server.NodeEvents(ctx, k.encryption().FailureReason())
	for version, message := range failures {
		if _, old := earlier[version]; !old {
			return wait.Permanent(errors.New(message))
		}
	}
	return err
}

func (k keySteps) recordFinished() []plan.Step {
	step := k.onServer(finishStep(k.env, func(st *record.State) { st.RotatingKey = "" }))
	save := step.Run
	step.Run = func(ctx context.Context) error {
		if _, err := k.awaitStage(ctx, distro.KeySettled); err != nil {
			return err
		}
		return save(ctx)
	}
	return []plan.Step{step}
}
