package rotate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// tokenReread is how long client-go keeps using a token before it reads the file again.
const tokenReread = time.Minute

// tokenPrefixes are how service account tokens start when the old key has signed them, and when the current one has.
type tokenPrefixes struct{ old, current string }

// afterSigningKey returns the steps that follow the switch to a new service account key. They end once no old token is in use.
func (s stageSteps) afterSigningKey() []plan.Step {
	if s.Draft.Secrets.Rotation.Stage != pki.Switch {
		return nil
	}
	signers := plan.Step{
		ID: "cluster/signers", Summary: "check that every API server signs with the new key", Phase: plan.Verifying,
		Changes: []plan.Change{{Action: plan.Verify, Subject: "new tokens"}},
		Next:    again("restart that API server", pki.ServiceAccount),
		Run:     s.withTokenPrefixes("new tokens", s.checkSigners),
	}
	const tokenSecrets = "Secrets of type kubernetes.io/service-account-token"
	secrets := plan.Step{
		ID: "cluster/token-secrets", Summary: "have the tokens in Secrets made again",
		Changes: []plan.Change{{Action: plan.Update, Subject: tokenSecrets}},
		Next:    again("delete that Secret and create it anew", pki.ServiceAccount),
		Run: s.withTokenPrefixes(tokenSecrets, func(ctx context.Context, api remote.API, prefixes tokenPrefixes) error {
			return api.RenewTokenSecrets(ctx, prefixes.current)
		}),
	}
	pods := plan.Step{
		ID: "cluster/pod-tokens", Summary: "wait until no pod has a token from the old key", Phase: plan.Verifying,
		Changes: []plan.Change{{Action: plan.Verify, Subject: "pods' tokens"}},
		Next:    again("delete those pods", pki.ServiceAccount),
		Run:     s.withTokenPrefixes("pods' tokens", s.checkPodTokens),
	}
	reread := plan.Step{
		ID: "cluster/reread", Summary: "give programs a minute to read their new tokens", Phase: plan.Verifying,
		Changes: []plan.Change{{
			Action: plan.Verify, Subject: "one minute has passed", Detail: "Kubernetes' client libraries read a token that often",
		}},
		// Nothing shows which token a program holds in memory, so this one wait is on the clock.
		Run: func(ctx context.Context) error { return wait.Sleep(ctx, tokenReread) },
	}
	return plan.Sequence(signers, secrets, pods, reread)
}

// withTokenPrefixes returns a step's function, which repeats the work against the API.
func (s stageSteps) withTokenPrefixes(
	what string, work func(context.Context, remote.API, tokenPrefixes) error,
) func(context.Context) error {
	return func(ctx context.Context) error {
		old, oldErr := s.Draft.Secrets.Rotation.Other.TokenPrefix()
		current, currentErr := s.Draft.Secrets.TokenPrefix()
		if err := errors.Join(oldErr, currentErr); err != nil {
			return err
		}
		return s.withAPI(ctx, what, func(ctx context.Context, server remote.Server) error {
			return work(ctx, server, tokenPrefixes{old, current})
		})
	}
}

// checkSigners asks each API server for a token. That also proves that tokens start as expected, on which the search for old ones rests.
func (s stageSteps) checkSigners(ctx context.Context, _ remote.API, prefixes tokenPrefixes) error {
	return wait.All(s.Draft.With(config.ControlPlane), func(n *distro.Node) error {
		server, err := s.env.Remote.ReadyAPI(ctx, []string{n.Name})
		if err != nil {
			return err
		}
		return fail.About(n.Name, server.SignsWith(ctx, prefixes.current))
	})
}

func (s stageSteps) checkPodTokens(ctx context.Context, api remote.API, prefixes tokenPrefixes) error {
	root := cmp.Or(s.env.Config.Kubernetes.ExtraArgs.Kubelet["root-dir"], "/var/lib/kubelet")
	return wait.All(s.Draft.PodNodes(), func(n *distro.Node) error {
		if s.Inventory.IsSkipped(n.Name) {
			return nil
		}
		uids, err := node.PodsWithToken(ctx, s.env.Remote.Host(n.Name), root, prefixes.old)
		if err == nil && len(uids) > 0 {
			err = fmt.Errorf("these pods have a token from the old key: %s", strings.Join(api.PodNames(ctx, n.Name, uids), ", "))
		}
		return fail.About(n.Name, err)
	})
}

func signingKeyWarnings(s *shape, _ *pki.Secrets) []string {
	const copied = "service account tokens that were copied out of the cluster stop working, as do those that a program reads only once; " +
		"a cloud that trusts a copy of the cluster's public keys needs the new one before the switch"
	return append([]string{copied}, s.unmanagedWarnings("their pods lose the API until you restart their kubelets")...)
}
