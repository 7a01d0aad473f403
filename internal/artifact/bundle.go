package artifact

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"slipway/internal/fail"
)

// Bundle is a Source that reads a folder and needs no network.
type Bundle struct {
	store   *store
	index   index
	edition *Edition
}

// OpenBundle reads the index of the bundle in dir. Blobs are checked when they are asked for.
func OpenBundle(dir string) (*Bundle, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fail.Invalid.Errorf("%s is not a bundle: it is a file", dir).Then("name the folder that holds %s", indexName)
	}
	s := &store{dir: dir}
	x, err := s.readIndex()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fail.Invalid.Errorf("%s is not a bundle: it has no %s", dir, indexName).
			Then("correct the path, or make a bundle there with `%s`", BundleCommand(dir))
	}
	if err != nil {
		return nil, err
	}
	return &Bundle{store: s, index: x}, nil
}

// BundleCommand is the command that adds to the bundle in dir. It clears --bundle, which $SLIPWAY_BUNDLE may have set:
// a bundle that is given is the only source, so it could not be given what it lacks.
func BundleCommand(dir string) string { return "slipway bundle --bundle= --out " + fail.Quote(dir) }

// HoldsImages is true: nodes that use a bundle may have no registry.
func (*Bundle) HoldsImages() bool { return true }

// Resolve picks the newest match in the bundle, preferring the components that were bundled with that Kubernetes.
func (b *Bundle) Resolve(_ context.Context, want Versions) (Versions, error) {
	if b.edition != nil {
		return b.resolveEdition(want)
	}
	v := want.trimmed()
	var problems []string
	// Kubernetes comes first, so the others are chosen knowing its version.
	for _, c := range components() {
		version := c.version(&v)
		held := b.index.versions(c)
		if *version == "" && len(held) == 0 && c.name == "crictl" {
			continue
		}
		wanted := *version
		set := b.index.setOf(v.Kubernetes)
		if bundled := *c.version(&set); wanted == "" || !c.isExact(wanted) && wanted == Minor(bundled) {
			wanted = bundled
		}
		match, ok := bestMatch(held, wanted)
		if !ok {
			problems = append(problems, "no "+strings.TrimSpace(c.name+" "+wanted)+" (it holds "+listOrNone(held)+")")
		}
		*version = match
	}
	if problems != nil {
		return Versions{}, fail.Refused.Errorf("bundle %s has %s", b.store.dir, strings.Join(problems, ", ")).
			Then("use a version that it holds, or add yours with `%s`, which downloads it", BundleCommand(b.store.dir))
	}
	return v, nil
}

// Check reports whether the bundle lists ref and has a blob of the right size for it.
func (b *Bundle) Check(_ context.Context, ref Ref) error {
	e, ok := b.index.find(ref)
	if !ok {
		return b.lacks(ref)
	}
	if err := b.store.present(e); err != nil {
		return b.damaged(fail.Refused, ref, err)
	}
	return nil
}

// Fetch returns ref's blob, in place.
func (b *Bundle) Fetch(ctx context.Context, ref Ref) (File, error) {
	e, ok := b.index.find(ref)
	if !ok {
		return File{}, b.lacks(ref)
	}
	file, err := b.store.open(ctx, e)
	if err != nil && ctx.Err() == nil {
		return File{}, b.damaged(fail.Failed, ref, err)
	}
	return file, err
}

func (b *Bundle) lacks(ref Ref) error {
	var held []string
	for _, e := range b.index.Artifacts {
		if e.Name == ref.Name {
			held = append(held, e.Version+" "+e.Arch)
		}
	}
	return fail.Refused.Errorf("bundle %s has no %s (it holds %s)", b.store.dir, ref, listOrNone(held)).
		Then("add it with `%s --arch %s`, which downloads it", BundleCommand(b.store.dir), ref.Arch)
}

func (b *Bundle) damaged(kind fail.Kind, ref Ref, err error) error {
	return kind.Errorf("bundle %s is damaged: %s: %w", b.store.dir, ref, err).
		Then("copy the bundle again, or repair it with `%s`, which downloads what is damaged", BundleCommand(b.store.dir))
}

func listOrNone(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }
