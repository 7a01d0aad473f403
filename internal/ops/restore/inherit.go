package restore

import (
	"cmp"
	"context"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/ops/recovery"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// A restore with no state takes over the backup's. These change it in memory, and the restore's first step saves it.

// inherit makes the backup's identity and keys this cluster's, without its machines.
func inherit(env *ops.Env, saved *record.State) error {
	st := saved.Clone()
	st.Provider = env.Config.Provider.Name()
	st.Infra = infra.Record{}
	st.Restoring = true
	st.Supersedes = true
	for name := range st.SelfJoined() {
		st.Forget(name)
	}
	env.Store.Inherit(st)
	if err := env.Rewire(st.LoginKey); err != nil {
		return err
	}
	env.Store.Seed(func(st *record.State) { st.Bundle = env.Supply.Bundle })
	return nil
}

// keepNewerKeys adds the encryption keys of the control planes' copies to the inherited state, for reading only.
// The restore replaces those copies, and the data that it sets aside could not be read without their keys.
// It returns the newest of the copies, or nil.
func keepNewerKeys(ctx context.Context, env *ops.Env, layout *infra.Layout) *record.State {
	var copies []recovery.HeldCopy
	for _, n := range layout.Nodes {
		if !n.Has(config.ControlPlane) || layout.Machines[n.Name].Status != infra.Running {
			continue
		}
		// Preflight reports a machine that cannot be read.
		held, _ := recovery.ReadSource(ctx, n, env.Remote.Host(n.Name).Run).Copy()
		if held == nil || !held.State.Complete() || held.State.UID != env.Store.Read().UID {
			continue
		}
		env.Store.Seed(func(st *record.State) { st.Secrets = restoredSecrets(st, &held.State) })
		copies = append(copies, recovery.HeldCopy{Holder: n.Name, Copy: held})
	}
	if len(copies) == 0 {
		return nil
	}
	return &recovery.Newest(copies).State
}

// newerCopyWarnings says so if a restore with no state goes back to the backup's keys.
func (r *restore) newerCopyWarnings(s *model.Snapshot) []string {
	for _, n := range s.StateReplicas() {
		if !r.inPlace && n.Seen != nil && !s.Inventory.State.DescendsFrom(n.Seen.CopyRevision()) {
			return []string{n.Name + " holds a newer state than the backup, whose CAs and signing key will replace it; " +
				"to keep the present ones, run slipway recover first"}
		}
	}
	return nil
}

// restoredSecrets returns the state's secrets, or without a state the backup's, with every encryption key that either has held.
// saved is nil for a bare snapshot.
func restoredSecrets(st, saved *record.State) *pki.Secrets {
	if saved == nil {
		return st.Secrets.Restoring()
	}
	return cmp.Or(st.Secrets, saved.Secrets).Restoring(saved.Secrets.Restoring())
}
