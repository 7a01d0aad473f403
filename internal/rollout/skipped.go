package rollout

import (
	"context"

	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// UpdateLogin implements reconcile.Runner.
func (r *Runner) UpdateLogin(ctx context.Context, machine string) error {
	st, conn := r.Store.Read(), r.Remote.Host(machine)
	old := st.Nodes[machine].OldLogin
	if old.Key != "" {
		accepted, err := pki.SSHPublicKey(old.Key)
		if err != nil {
			return err
		}
		present, err := pki.SSHPublicKey(st.LoginKey)
		if err != nil {
			return err
		}
		if err := node.AllowLogin(ctx, conn, accepted, present); err != nil {
			return err
		}
	}
	for _, key := range old.Retired {
		if err := node.RevokeLogin(ctx, conn, key); err != nil {
			return err
		}
	}
	return r.Store.Update(ctx, func(st *record.State) {
		st.EditNode(machine, func(n *record.Node) { n.OldLogin = record.OldLogin{} })
	})
}

// markCaughtUp records that the nodes which earlier runs left out are up to date.
func (s *Stage) markCaughtUp(ctx context.Context) error {
	names := s.t.CatchingUp()
	if len(names) == 0 {
		return nil
	}
	return s.Store.Update(ctx, func(st *record.State) {
		for _, name := range names {
			st.MarkCaughtUp(name)
		}
	})
}
