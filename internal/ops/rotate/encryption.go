package rotate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const parallelRewrites = 8

// afterEncryptionKey returns the steps that follow the switch to a new encryption key. They end once no Secret needs the old one.
func (s stageSteps) afterEncryptionKey() []plan.Step {
	secrets := s.Draft.Secrets
	if secrets.Rotation.Stage != pki.Switch {
		return nil
	}
	step := rewriteStep(func(ctx context.Context) error {
		return s.rewriteSecrets(ctx, base.CiphertextPrefix(secrets.EncryptionKey))
	})
	step.Next = again("let that Secret be updated, or delete it", pki.Encryption)
	return []plan.Step{step}
}

func rewriteStep(run func(context.Context) error) plan.Step {
	return plan.Step{
		ID: "cluster/secrets", Summary: "write every Secret again, and check in etcd that none is left",
		Changes: []plan.Change{{Action: plan.Update, Subject: "every Secret's encryption", Detail: "its content stays the same"}},
		Run:     run,
	}
}

// rewriteSecrets writes again each Secret whose ciphertext lacks the key's prefix.
// It goes by what etcd holds, so a second run does only what the first did not.
func (s stageSteps) rewriteSecrets(ctx context.Context, prefix string) error {
	names, err := s.secretsWithout(ctx, prefix)
	if err != nil {
		return err
	}
	server, err := s.env.Remote.AwaitAPI(ctx, s.APIServers())
	if err != nil {
		return err
	}
	group, running := wait.WithContext(ctx)
	group.SetLimit(parallelRewrites)
	for _, name := range names {
		group.Go(func() error {
			if server.RewriteSecret(running, name) == nil {
				return nil
			}
			return s.withAPI(running, "Secret "+name+" to be written", func(ctx context.Context, server remote.Server) error {
				return server.RewriteSecret(ctx, name)
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	left, err := s.secretsWithout(ctx, prefix)
	if err == nil && len(left) > 0 {
		return fmt.Errorf("%d Secrets are still under an old key, among them %s", len(left), left[0])
	}
	return err
}

// secretsWithout lists, as NAMESPACE/NAME, the Secrets whose ciphertext lacks a key's prefix. It tries the members in turn.
func (s stageSteps) secretsWithout(ctx context.Context, prefix string) ([]string, error) {
	root := cmp.Or(s.env.Config.Kubernetes.ExtraArgs.APIServer["etcd-prefix"], "/registry")
	folder := path.Join("/", root, "secrets") + "/"
	var failures []error
	for _, n := range s.Draft.With(config.Etcd) {
		member, err := s.env.Remote.Etcd(n.Name)
		if err != nil {
			return nil, err
		}
		keys, err := member.KeysWithout(ctx, folder, prefix)
		if err != nil {
			failures = append(failures, fail.About("reading etcd on "+n.Name, err))
			continue
		}
		for i := range keys {
			keys[i] = strings.TrimPrefix(keys[i], folder)
		}
		return keys, nil
	}
	return nil, errors.Join(failures...)
}

func encryptionWarnings(*shape, *pki.Secrets) []string {
	return []string{"the old key still opens the Secrets in earlier backups and snapshots, and the state keeps it for restoring those"}
}
