package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// tokenReread is how long client-go keeps using a token before it reads the file again.
const tokenReread = time.Minute

func (p *planner) tokenSteps() []plan.Step {
	secrets := p.draft.Secrets
	if secrets.Rotation.Stage != pki.Switch {
		return nil
	}
	step := func(id, summary string, change plan.Change, next string, work func(ctx context.Context, client api, old, current string) error) plan.Step {
		return plan.Step{ID: id, Summary: summary, Changes: []plan.Change{change}, Next: p.again(next), Run: func(ctx context.Context) error {
			old, oldErr := secrets.Rotation.Other.TokenPrefix()
			current, currentErr := secrets.TokenPrefix()
			if err := errors.Join(oldErr, currentErr); err != nil {
				return err
			}
			return p.withAPI(ctx, change.Subject, func(ctx context.Context, client api) error { return work(ctx, client, old, current) })
		}}
	}
	return inSequence(
		step("cluster/signers", "check that every API server signs with the new key",
			plan.Change{Action: plan.Verify, Subject: "new tokens"}, "restart that API server", p.checkSigners),
		step("cluster/token-secrets", "have the tokens in Secrets made again",
			plan.Change{Action: plan.Update, Subject: "Secrets of type kubernetes.io/service-account-token"}, "delete that Secret and create it anew",
			func(ctx context.Context, client api, _, current string) error {
				return client.RenewTokenSecrets(ctx, current)
			}),
		step("cluster/pod-tokens", "wait until no pod has a token from the old key",
			plan.Change{Action: plan.Verify, Subject: "pods' tokens"}, "delete those pods", p.checkPodTokens),
		plan.Step{
			ID: "cluster/reread", Summary: "give programs a minute to read their new tokens",
			Changes: []plan.Change{{Action: plan.Verify, Subject: "one minute has passed", Detail: "Kubernetes' client libraries read a token that often"}},
			// Nothing shows which token a program holds in memory, so this one wait is on the clock.
			Run: func(ctx context.Context) error {
				select {
				case <-ctx.Done():
					return context.Cause(ctx)
				case <-time.After(tokenReread):
					return nil
				}
			},
		},
	)
}

// checkSigners also proves that tokens start as TokenPrefix says, on which the search for old ones rests.
func (p *planner) checkSigners(ctx context.Context, _ api, _, current string) error {
	return each(p.members, func(m *member) error {
		if !m.Has(config.ControlPlane) {
			return nil
		}
		client, err := p.readyAPI(ctx, []string{m.Name})
		if err != nil {
			return err
		}
		return m.named(client.SignsWith(ctx, current))
	})
}

func (p *planner) checkPodTokens(ctx context.Context, client api, old, _ string) error {
	root := cmp.Or(p.config.Kubernetes.ExtraArgs.Kubelet["root-dir"], "/var/lib/kubelet")
	return each(p.members, func(m *member) error {
		if !m.RunsPods() {
			return nil
		}
		uids, err := node.PodsWithToken(ctx, p.conn(m.Name), root, old)
		if err == nil && len(uids) > 0 {
			err = fmt.Errorf("these pods have a token from the old key: %s", strings.Join(client.PodNames(ctx, m.Name, uids), ", "))
		}
		return m.named(err)
	})
}

func (c *Cluster) tokenWarnings(ctx context.Context, _ *pki.Secrets) []string {
	return append([]string{"service account tokens that were copied out of the cluster stop working, as do those that a program reads only once; " +
		"a cloud that trusts a copy of the cluster's public keys needs the new one before the switch"},
		c.strangerWarnings(ctx, "their pods lose the API until you restart their kubelets")...)
}
