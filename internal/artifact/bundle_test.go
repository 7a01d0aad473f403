package artifact

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
)

// anything is a Source that has every ref but one, with the ref as its content.
type anything struct {
	Source
	dir     string
	lacking string
}

func (a anything) Fetch(_ context.Context, ref Ref) (File, error) {
	if ref.Name == a.lacking {
		return File{}, errors.New("out of stock")
	}
	path := filepath.Join(a.dir, sum(ref.String()))
	if err := os.WriteFile(path, []byte(ref.String()), 0o600); err != nil {
		return File{}, err
	}
	return Describe(path)
}

func writeBundle(t *testing.T, dir string, sets ...Versions) *Bundle {
	t.Helper()
	for _, v := range sets {
		assert.NilError(t, WriteBundle(t.Context(), dir, anything{dir: t.TempDir()}, v, []string{"amd64"}, nil))
	}
	b, err := OpenBundle(dir)
	assert.NilError(t, err)
	return b
}

func TestABundleOfDownloadsWorksOffline(t *testing.T) {
	mirror, dir := newFullMirror(t), filepath.Join(t.TempDir(), "new")
	var reported []Ref
	err := WriteBundle(t.Context(), dir, downloads(mirror.URL, t.TempDir()), published(), []string{"arm64", "amd64", "arm64"},
		func(ref Ref) { reported = append(reported, ref) })
	assert.NilError(t, err)
	assert.Assert(t, is.Len(reported, 2*(len(published().All("amd64"))-1)))
	mirror.Close()
	assert.NilError(t, AddToBundle(dir, amd64(NodeImage), strings.NewReader(amd64(NodeImage).String())))

	b, err := OpenBundle(dir)
	assert.NilError(t, err)
	got, err := b.Resolve(t.Context(), Versions{})
	assert.NilError(t, err)
	assert.Equal(t, got, published())
	for _, ref := range reported {
		assert.NilError(t, b.Check(t.Context(), ref))
		if !ref.IsImage() {
			assertFetches(t, b, ref)
		}
	}
	assertFetches(t, b, amd64(NodeImage))
}

func TestResolveFromABundle(t *testing.T) {
	old := Defaults(Versions{Kubernetes: "1.33.4"})
	patch9, patch10 := Defaults(Versions{Kubernetes: "1.34.9", Etcd: "3.6.5"}), Defaults(Versions{Kubernetes: "1.34.10"})
	b := writeBundle(t, t.TempDir(), patch10, old, patch9)
	oldWithNewEtcd := old
	oldWithNewEtcd.Etcd = patch10.Etcd

	for given, want := range map[Versions]Versions{
		{}:                                  patch10,
		{Kubernetes: "1.34"}:                patch10,
		{Kubernetes: "v1.34.9"}:             patch9,
		{Kubernetes: "1.34.9", Etcd: "3.6"}: patch9,
		{Kubernetes: "1.33"}:                old,
		{Kubernetes: "1.33", Etcd: "3.6"}:   oldWithNewEtcd,
		old:                                 old,
	} {
		got, err := b.Resolve(t.Context(), given)
		assert.NilError(t, err)
		assert.Equal(t, got, want)
	}

	_, err := b.Resolve(t.Context(), Versions{Kubernetes: "1.3", Runc: "1.1.0"})
	assert.ErrorContains(t, err, "no kubernetes 1.3 (it holds 1.33.4, 1.34.9, 1.34.10), no runc 1.1.0 (it holds 1.5.4)")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
	assert.ErrorContains(t, b.Check(t.Context(), old.Ref("runc", "arm64")), "has no runc 1.5.4 arm64 (it holds 1.5.4 amd64)")
}

func TestABundleMayLackCrictl(t *testing.T) {
	v := published()
	v.Crictl = ""
	got, err := writeBundle(t, t.TempDir(), v).Resolve(t.Context(), Versions{})
	assert.NilError(t, err)
	assert.Equal(t, got, v)
}

func TestDamagedBlobsAreReportedAndRewritten(t *testing.T) {
	dir := t.TempDir()
	b := writeBundle(t, dir, published())
	corrupt(t, assertFetches(t, b, amd64("kubelet")))
	assert.NilError(t, os.Remove(assertFetches(t, b, amd64("etcd")).Path))
	assert.NilError(t, os.Truncate(assertFetches(t, b, amd64("runc")).Path, 1))

	b = writeBundle(t, dir)
	assert.ErrorIs(t, b.Check(t.Context(), amd64("etcd")), os.ErrNotExist)
	assert.ErrorContains(t, b.Check(t.Context(), amd64("runc")), "has 1 bytes")
	damaged := []Ref{amd64("kubelet"), amd64("etcd"), amd64("runc")}
	for _, ref := range damaged {
		_, err := b.Fetch(t.Context(), ref)
		assert.ErrorContains(t, err, "is damaged: "+ref.String())
	}

	b = writeBundle(t, dir, published())
	for _, ref := range damaged {
		assertFetches(t, b, ref)
	}
}

// slipway bundle takes what it can from the bundle that the cluster last used, which may be the damaged one itself.
func TestABundleIsNotRepairedFromItsOwnDamage(t *testing.T) {
	dir := t.TempDir()
	chart := Ref{Name: addonFiles + "shop"}
	assert.NilError(t, AddToBundle(dir, chart, strings.NewReader("a chart")))
	b := writeBundle(t, dir, published())
	corrupt(t, assertFetches(t, b, amd64("kubelet")))
	assert.NilError(t, os.Remove(b.store.blobPath(sum("a chart"))))

	b = writeBundle(t, dir)
	from := Fallback{Bundle: b, Other: anything{dir: t.TempDir()}}
	assert.NilError(t, WriteBundle(t.Context(), dir, from, published(), []string{"amd64"}, nil))
	assertFetches(t, writeBundle(t, dir), amd64("kubelet"))

	charts := NewChartCache(b, Options{CacheDir: t.TempDir()})
	download := func(context.Context) ([]byte, error) { return []byte("a chart"), nil }
	_, err := charts.Get(t.Context(), "shop", download)
	assert.ErrorContains(t, err, "is damaged")
	charts.Repairs = true
	_, err = charts.Get(t.Context(), "shop", download)
	assert.NilError(t, err)
	assert.NilError(t, charts.AddTo(t.Context(), dir, nil, func(Ref) {}))
	assert.Check(t, writeBundle(t, dir).intact(t.Context(), chart))
}

func TestAFailedWriteLeavesTheIndexAlone(t *testing.T) {
	dir := t.TempDir()
	writeBundle(t, dir, published())
	from := anything{dir: t.TempDir(), lacking: "runc"}
	err := WriteBundle(t.Context(), dir, from, Defaults(Versions{Kubernetes: "1.35"}), []string{"amd64"}, nil)
	assert.ErrorContains(t, err, "out of stock")
	got, err := writeBundle(t, dir).Resolve(t.Context(), Versions{})
	assert.NilError(t, err)
	assert.Equal(t, got, published())
}

func TestReplacingAnArtifactDropsItsOldBlob(t *testing.T) {
	dir := t.TempDir()
	assert.NilError(t, AddToBundle(dir, amd64(NodeImage), strings.NewReader("old")))
	assert.NilError(t, AddToBundle(dir, amd64(NodeImage), strings.NewReader("new")))
	assert.DeepEqual(t, filesUnder(t, dir), []string{".lock", "blobs/sha256/" + sum("new"), "bundle.json"})
}

func TestUnusableIndexes(t *testing.T) {
	for content, want := range map[string]string{
		`{"format": 2, "artifacts": {}}`: "written by a newer slipway (format 2; this one reads 1)\nnext: upgrade slipway",
		`{"format": 1, "artif`:           "is damaged",
		`{"name": "something else"}`:     "names no format",
		`{"format": 1, "artifacts": [{"name": "etcd", "sha256": "../../bundle.json"}]}`: "is not a SHA-256 digest",
	} {
		dir := t.TempDir()
		assert.NilError(t, os.WriteFile(filepath.Join(dir, "bundle.json"), []byte(content), 0o600))
		_, err := OpenBundle(dir)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fail.KindOf(err), fail.Invalid)
		assert.ErrorContains(t, AddToBundle(dir, amd64("etcd"), strings.NewReader("x")), want)
		assert.DeepEqual(t, filesUnder(t, dir), []string{"bundle.json"})
	}
}

func TestPathsThatAreNotBundles(t *testing.T) {
	_, err := OpenBundle(t.TempDir())
	assert.ErrorContains(t, err, "it has no bundle.json")
	_, err = OpenBundle("bundle.go")
	assert.ErrorContains(t, err, "it is a file")
}
