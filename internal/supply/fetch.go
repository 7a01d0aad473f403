package supply

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/fail"
	"slipway/internal/record"
	"slipway/internal/wait"
)

const parallelFetches = 6

// Check refuses unless every artifact can be had. It fetches nothing.
func (s *Supply) Check(ctx context.Context, refs []artifact.Ref) error {
	failures := wait.Errors(artifact.Distinct(refs), func(ref artifact.Ref) error { return s.Source.Check(ctx, ref) })
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if len(failures) == 0 {
		return nil
	}
	// Many programs come from one archive.
	failures = slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })
	return fail.Refused.Errorf("%w", errors.Join(failures...))
}

// Fetch returns verified files, having saved their digests in the state.
func (s *Supply) Fetch(ctx context.Context, refs ...artifact.Ref) ([]artifact.File, error) {
	files := make([]artifact.File, len(refs))
	group, fetching := wait.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, ref := range refs {
		group.Go(func() (err error) {
			files[i], err = s.Source.Fetch(fetching, ref)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	allKnown := true
	for i, ref := range refs {
		allKnown = allKnown && s.Store.Read().Verified(ref, files[i].SHA256)
	}
	if allKnown {
		return files, nil
	}
	return files, s.Store.Update(ctx, func(st *record.State) {
		st.Bundle = s.Bundle
		for i, ref := range refs {
			if !st.Verified(ref, files[i].SHA256) {
				st.Digests[ref.String()] = append(slices.Clone(st.Digests[ref.String()]), files[i].SHA256)
			}
		}
	})
}

// FetchOne is Fetch for one artifact.
func (s *Supply) FetchOne(ctx context.Context, ref artifact.Ref) (artifact.File, error) {
	files, err := s.Fetch(ctx, ref)
	if err != nil {
		return artifact.File{}, err
	}
	return files[0], nil
}

// Digests returns what gives the verified digest of an artifact, for a machine that downloads it by itself.
func (s *Supply) Digests(ctx context.Context) func(artifact.Ref) (string, error) {
	return func(ref artifact.Ref) (string, error) {
		file, err := s.Source.Fetch(ctx, ref)
		return file.SHA256, err
	}
}
