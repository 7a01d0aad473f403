package rollout

import (
	"context"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/remote"
)

// writeToAPI repeats a write until the API accepts it.
// A restore goes on without one that a webhook from the backup blocks, since that may never answer.
func (s *Stage) writeToAPI(ctx context.Context, subject string, work func(context.Context, remote.API) error) error {
	return s.WithAPI(ctx, "the API to accept "+subject, func(ctx context.Context, server remote.Server) error {
		err := work(ctx, server)
		if s.t.Stage.Restore == nil || !kube.WebhookDown(err) {
			return err
		}
		s.webhookBlocked.Store(true)
		s.Log.Warn("the restore goes on without "+subject+"; repair or delete the webhook, then run slipway apply",
			"cause", fail.Headline(err))
		return nil
	})
}

// Register implements reconcile.Runner.
func (s *Stage) Register(ctx context.Context, w *model.Work, registration kubeobj.Registration) error {
	// The server exists by now.
	registration.ProviderID = s.Spec.NodeProviderID(s.Store.Read(), w.Node)
	return s.writeToAPI(ctx, "Node "+w.Name, func(ctx context.Context, api remote.API) error { return api.Register(ctx, registration) })
}

// Admit implements reconcile.Runner.
func (s *Stage) Admit(ctx context.Context, w *model.Work) error {
	return s.writeToAPI(ctx, "Node "+w.Name, func(ctx context.Context, api remote.API) error {
		return api.Untaint(ctx, w.Name, distro.Unadopted().Key)
	})
}

// PauseReboots implements reconcile.Runner.
func (s *Stage) PauseReboots(ctx context.Context) error {
	return s.writeToAPI(ctx, "updates.rebootsPaused", func(ctx context.Context, api remote.API) error {
		return api.PauseReboots(ctx, s.Spec.Config.Updates.RebootsPaused)
	})
}

// RevokeJoinTokens implements reconcile.Runner.
func (s *Stage) RevokeJoinTokens(ctx context.Context, name string) error {
	return s.writeToAPI(ctx, "the deletion of a join token", func(ctx context.Context, api remote.API) error {
		return api.RevokeTokens(ctx, name)
	})
}

// CreateJoinToken implements reconcile.Runner. JoinConfig has the token from then on.
func (s *Stage) CreateJoinToken(ctx context.Context, w *model.Work) error {
	cluster, n := s.final(w.Name)
	var token kubeobj.Token
	err := s.WithAPI(ctx, "the API to accept a join token", func(ctx context.Context, server remote.Server) error {
		// A machine does not join under the name of a Node, such as its predecessor's.
		if err := server.DeleteNode(ctx, w.Name); err != nil {
			return err
		}
		// Without a known predecessor, an earlier token may be that of a server which the cloud does not show yet.
		if s.t.Before.Infra.Machines[w.Name].ID != "" {
			if err := server.RevokeTokens(ctx, w.Name); err != nil {
				return err
			}
		}
		token = kubeobj.NewToken(s.Spec.Distro.Joining(cluster).Groups, s.Now().Add(model.JoinTokenLife))
		token.Node = w.Name
		token.InUserData = true
		token.SingleUse = true
		return server.CreateToken(ctx, token)
	})
	if err != nil {
		return err
	}
	join, err := s.Spec.JoinConfig(cluster, n, token, s.Supply.Digests(ctx))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.joins == nil {
		s.joins = map[string]infra.JoinConfig{}
	}
	s.joins[w.Name] = join
	return nil
}

// JoinConfig returns what goes in the user data of a machine that joins by itself, and the zero value for any other.
// The provider's step calls it when it makes the machine.
func (r *Runner) JoinConfig(machine string) infra.JoinConfig {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.joins[machine]
}
