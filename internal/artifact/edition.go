package artifact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"slipway/internal/fail"
)

// Edition is a distribution's own build of Kubernetes and all its components. Its versions have a suffix, as in 1.34.3+build1.
type Edition struct {
	// Program is the artifact that every release has. The names of all the others start with it.
	Program string
	// Known are releases to assume where nothing can be asked, oldest first.
	Known []string
	// Channels is the URL of a text from which Newest reads a minor's newest release, or "".
	Channels string
	Newest   func(channels, minor string) string
	// Origin is the function of that name for the edition's artifacts, with the URL of their checksums.
	Origin func(Ref) (url, member, checksums string)
}

func (e *Edition) publishes(ref Ref) bool { return e != nil && strings.HasPrefix(ref.Name, e.Program) }

func (e *Edition) assetOf(ref Ref) asset {
	url, member, checksums := e.Origin(ref)
	if member == "" {
		return asset{url, checksums, nil}
	}
	return asset{url, checksums, map[string]Ref{member: ref}}
}

// Defaults is the function of that name. A nil edition is upstream's.
func (e *Edition) Defaults(want Versions) Versions {
	if e == nil {
		return Defaults(want)
	}
	version := cmp.Or(want.Kubernetes, defaultMinor)
	if isBareMinor(version) {
		known, _ := bestMatch(e.Known, version)
		_, suffix, _ := strings.Cut(e.Known[0], "+")
		version = cmp.Or(known, version+".0+"+suffix)
	}
	return Versions{Kubernetes: version, Busybox: cmp.Or(want.Busybox, rowFor(version).Busybox)}
}

// OfEdition reports whether the versions are an edition's, and so name no component.
func (v Versions) OfEdition() bool { return semver.Build("v"+v.Kubernetes) != "" }

func (d *Downloads) resolveEdition(ctx context.Context, want Versions) (Versions, error) {
	minor := cmp.Or(want.Kubernetes, defaultMinor)
	if !isBareMinor(minor) {
		return d.edition.Defaults(want), nil
	}
	text, err := d.getText(ctx, d.edition.Channels)
	want.Kubernetes = d.edition.Newest(text, minor)
	if err == nil && (!want.OfEdition() || Minor(want.Kubernetes) != minor) {
		err = fail.Refused.Errorf("%s names no release of it", d.edition.Channels).Then("give kubernetes.version in full")
	}
	if err != nil {
		return Versions{}, d.explain(ctx, fail.Refused, fmt.Sprintf("finding the newest %s %s", d.edition.Program, minor), err)
	}
	return d.edition.Defaults(want), nil
}

// Of returns the bundle as a source of the edition.
func (b *Bundle) Of(edition *Edition) *Bundle { return &Bundle{b.store, b.index, edition} }

func (b *Bundle) resolveEdition(want Versions) (Versions, error) {
	held := b.index.versions(component{artifacts: []string{b.edition.Program}})
	match, ok := bestMatch(held, want.Kubernetes)
	if !ok {
		return Versions{}, fail.Refused.Errorf("bundle %s has no %s (it holds %s)", b.store.dir,
			strings.TrimSpace(b.edition.Program+" "+want.Kubernetes), listOrNone(held)).
			Then("use a version that it holds, or add yours with `%s`, which downloads it", BundleCommand(b.store.dir))
	}
	busybox := b.index.versions(component{artifacts: []string{BusyboxImage}})
	if !slices.Contains(busybox, want.Busybox) {
		want.Busybox, _ = bestMatch(busybox, "")
	}
	want.Kubernetes = match
	return b.edition.Defaults(want), nil
}
