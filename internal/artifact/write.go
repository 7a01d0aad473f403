package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"slipway/internal/wait"
)

const parallelFetches = 4

// WriteBundle adds All of the resolved versions, but the node image, and the named extras to the bundle in dir, creating it if need be.
// The index changes once, at the end. Unless progress is nil, it is called as each artifact starts, one call at a time.
func WriteBundle(ctx context.Context, dir string, from Source, versions Versions, arches []string, progress func(Ref), extras ...string) error {
	if len(arches) == 0 {
		return errors.New("a bundle needs at least one architecture")
	}
	s := &store{dir: dir}
	// Refuse a folder that cannot be added to before downloading anything.
	if _, err := s.readIndexOrEmpty(); err != nil {
		return err
	}
	var refs []Ref
	for _, arch := range slices.Compact(slices.Sorted(slices.Values(arches))) {
		refs = append(refs, versions.All(arch)...)
		for _, name := range extras {
			refs = append(refs, versions.Ref(name, arch))
		}
	}
	refs = slices.DeleteFunc(refs, func(ref Ref) bool { return ref.Name == NodeImage })

	entries := make([]entry, len(refs))
	group, groupCtx := wait.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, ref := range refs {
		if groupCtx.Err() != nil {
			break
		}
		if progress != nil {
			progress(ref)
		}
		group.Go(func() (err error) {
			entries[i], err = s.copyFrom(groupCtx, from, ref)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.record(ctx, index{Sets: []Versions{versions}, Artifacts: entries})
}

// copyFrom copies ref into the store, unless an intact copy is there already.
func (s *store) copyFrom(ctx context.Context, from Source, ref Ref) (entry, error) {
	file, err := from.Fetch(ctx, ref)
	if err != nil {
		return entry{}, err
	}
	want := entry{Ref: ref, SHA256: file.SHA256, Size: file.Size}
	if _, err := s.open(ctx, want); err == nil {
		return want, nil
	}
	content, err := os.Open(file.Path)
	if err != nil {
		return entry{}, err
	}
	defer func() { _ = content.Close() }()
	got, err := s.put(ref, copying(content))
	if err != nil {
		return entry{}, fmt.Errorf("adding %s to bundle %s: %w", ref, s.dir, err)
	}
	if got != want {
		return entry{}, fmt.Errorf("%s changed while it was copied to bundle %s", file.Path, s.dir)
	}
	return got, nil
}

// AddToBundle stores content as ref in the bundle in dir, replacing what it held under that ref.
func AddToBundle(dir string, ref Ref, content io.Reader) error {
	s := &store{dir: dir}
	if _, err := s.readIndexOrEmpty(); err != nil {
		return err
	}
	e, err := s.put(ref, copying(content))
	if err != nil {
		return fmt.Errorf("adding %s to bundle %s: %w", ref, dir, err)
	}
	return s.record(context.Background(), index{Artifacts: []entry{e}})
}
