package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

const parallelRewrites = 8

func (p *planner) rewriteSteps() []plan.Step {
	if p.draft.Secrets.Rotation.Stage != pki.Switch {
		return nil
	}
	return []plan.Step{{
		ID: "cluster/secrets", Summary: "write every Secret again, and check in etcd that none is left",
		Changes: []plan.Change{{Action: plan.Update, Subject: "every Secret's encryption", Detail: "its content stays the same"}},
		Next:    p.again("let that Secret be updated, or delete it"), Run: p.rewriteSecrets,
	}}
}

func (p *planner) rewriteSecrets(ctx context.Context) error {
	return p.rewriteSecretsUnder(ctx, base.CiphertextPrefix(p.draft.Secrets.EncryptionKey))
}

// rewriteSecretsUnder goes by what etcd holds, so a second run does only what the first did not.
func (p *planner) rewriteSecretsUnder(ctx context.Context, prefix string) error {
	names, err := p.secretsNotUnder(ctx, prefix)
	if err != nil {
		return err
	}
	var client api
	if err := p.withAPI(ctx, "the API", func(_ context.Context, ready api) error {
		client = ready
		return nil
	}); err != nil {
		return err
	}
	group, running := wait.WithContext(ctx)
	group.SetLimit(parallelRewrites)
	for _, name := range names {
		group.Go(func() error {
			if client.RewriteSecret(running, name) == nil {
				return nil
			}
			return p.withAPI(running, "Secret "+name+" to be written", func(ctx context.Context, client api) error { return client.RewriteSecret(ctx, name) })
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if names, err = p.secretsNotUnder(ctx, prefix); err == nil && len(names) > 0 {
		err = fmt.Errorf("%d Secrets are still under an old key, among them %s", len(names), names[0])
	}
	return err
}

// secretsNotUnder lists, as NAMESPACE/NAME, those whose ciphertext lacks a key's prefix.
func (p *planner) secretsNotUnder(ctx context.Context, prefix string) ([]string, error) {
	folder := path.Join("/", cmp.Or(p.config.Kubernetes.ExtraArgs.APIServer["etcd-prefix"], "/registry"), "secrets") + "/"
	var failures []error
	for _, n := range p.draft.With(config.Etcd) {
		member, err := p.access.Etcd(n.Name)
		if err != nil {
			return nil, err
		}
		keys, err := member.KeysWithout(ctx, folder, prefix)
		if err == nil {
			for i := range keys {
				keys[i] = strings.TrimPrefix(keys[i], folder)
			}
			return keys, nil
		}
		failures = append(failures, fmt.Errorf("reading etcd on %s: %w", n.Name, err))
	}
	return nil, errors.Join(failures...)
}

func encryptionWarnings(context.Context, *pki.Secrets) []string {
	return []string{"the old key still opens the Secrets in earlier backups and snapshots, and the state keeps it for restoring those"}
}
