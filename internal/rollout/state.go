package rollout

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// UpdateState implements reconcile.Runner.
func (r *Runner) UpdateState(ctx context.Context, edit func(*record.State)) error {
	return r.Store.Update(ctx, edit)
}

// SaveStage implements reconcile.Runner.
func (s *Stage) SaveStage(ctx context.Context) error { return s.Store.Commit(ctx, s.t.Record) }

// BackUp implements reconcile.Runner.
func (r *Runner) BackUp(ctx context.Context) error { return r.Backups.Automatic(ctx) }

// CopyState implements reconcile.Runner.
func (s *Stage) CopyState(ctx context.Context) error {
	var names []string
	for _, n := range s.t.StateReplicas() {
		names = append(names, n.Name)
	}
	return s.Copies.SwapOn(ctx, names, func(machine string, swap func() error) error {
		return s.despiteBrokenLinks(machine, "the copy of the state", func() error {
			if err := s.Remote.AwaitLogin(ctx, machine, wait.Stretched(ctx, remote.BootLogin)); err != nil {
				return err
			}
			return swap()
		})
	})
}

// IssueCertificates implements reconcile.Runner. In a new cluster it first makes the CAs and keys.
func (s *Stage) IssueCertificates(ctx context.Context) (err error) {
	st, now, settings := s.Store.Read(), s.Now(), s.Spec.Config.PKI
	secrets := st.Secrets
	if secrets == nil {
		secrets, err = pki.NewSecrets(settings, now)
		if err != nil {
			return err
		}
	}

	pending := s.t.PendingCertificates()
	keys := slices.Collect(maps.Keys(pending))
	issued := make([]pki.Pair, len(keys))
	failures := wait.EachOf(runtime.NumCPU(), keys, func(i int, key string) (err error) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		request := pending[key].Request
		request.Names = s.t.Draft.WithPublicAddresses(request.Names, st)
		issued[i], err = secrets.Issue(request, settings, now)
		return err
	})
	if err := cmp.Or(failures...); err != nil {
		return err
	}

	return s.Store.Update(ctx, func(st *record.State) {
		st.Secrets = secrets
		st.OldCertsExpireAt = s.t.OldCertsExpireAt(st)
		for i, key := range keys {
			st.Certificates[key] = issued[i]
		}
	})
}

// FetchArtifacts implements reconcile.Runner.
func (s *Stage) FetchArtifacts(ctx context.Context) error {
	if _, err := s.Supply.Fetch(ctx, s.t.Artifacts()...); err != nil {
		return err
	}
	// Machines are still booting, so compressing now costs no time.
	for _, ref := range s.toCompress() {
		file, err := s.Supply.FetchOne(ctx, ref)
		if err != nil {
			return err
		}
		if _, err := s.Supply.Packer.Pack(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// toCompress lists the programs for machines that are yet to be made, and that can unpack them.
func (s *Stage) toCompress() []artifact.Ref {
	var refs []artifact.Ref
	for _, w := range s.t.Work {
		if w.Status != infra.Absent || !w.Facts.Zstd || s.Supply.Packer == nil {
			continue
		}
		for _, d := range w.Deltas {
			for _, program := range d.Programs {
				if program.Packs() && !slices.Contains(refs, program.Ref) {
					refs = append(refs, program.Ref)
				}
			}
		}
	}
	return refs
}
