package artifact

import (
	"archive/tar"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
)

func TestEveryProgramIsFoundForBothArchitectures(t *testing.T) {
	d := downloads(newUpstream(t).URL, t.TempDir())
	for _, ref := range append(published().All("amd64"), published().All("arm64")...) {
		if ref.IsImage() {
			continue
		}
		assert.NilError(t, d.Check(t.Context(), ref))
		info, err := os.Stat(assertFetches(t, d, ref).Path)
		assert.NilError(t, err)
		assert.Equal(t, info.Mode().Perm(), os.FileMode(0o755))
	}
}

func TestCheckAndResolveWriteNothing(t *testing.T) {
	u, cache := newUpstream(t), filepath.Join(t.TempDir(), "cache")
	d := downloads(u.URL, cache)
	_, err := d.Resolve(t.Context(), Versions{Kubernetes: "1.34"})
	assert.NilError(t, err)
	assert.NilError(t, d.Check(t.Context(), amd64("etcd")))
	assert.Equal(t, u.requests(etcdPath), 0)
	_, err = os.Stat(cache)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestMembersOfAnArchiveShareOneDownload(t *testing.T) {
	u := newUpstream(t)
	d := downloads(u.URL, t.TempDir())
	var group errgroup.Group
	for _, name := range []string{"etcd", "etcdctl", "etcdutl", "etcd", "etcdctl"} {
		group.Go(func() error {
			_, err := d.Fetch(t.Context(), amd64(name))
			return err
		})
	}
	assert.NilError(t, group.Wait())
	assert.Equal(t, u.requests(etcdPath), 1)
	assert.Equal(t, u.requests(etcdFolder+"SHA256SUMS"), 1)
}

func TestACacheFilledByManyProcessesNeedsNoNetwork(t *testing.T) {
	u, cache := newUpstream(t), t.TempDir()
	names := []string{"kubelet", "kubelet", "kubectl", "etcd", "etcdctl", "runc", "ctr", "cni/bridge"}
	var group errgroup.Group
	for _, name := range names {
		group.Go(func() error {
			_, err := downloads(u.URL, cache).Fetch(t.Context(), amd64(name))
			return err
		})
	}
	assert.NilError(t, group.Wait())
	u.Close()

	d := downloads(u.URL, cache)
	for _, name := range names {
		assert.NilError(t, d.Check(t.Context(), amd64(name)))
		assertFetches(t, d, amd64(name))
	}
	v, err := d.Resolve(t.Context(), Versions{Kubernetes: "1.34"})
	assert.NilError(t, err)
	assert.Equal(t, v.Kubernetes, "1.34.3")
	_, err = d.Resolve(t.Context(), Versions{Kubernetes: "1.33"})
	assert.ErrorContains(t, err, "pass --bundle DIR")
}

func TestADamagedCacheHeals(t *testing.T) {
	u, cache := newUpstream(t), t.TempDir()
	corrupt(t, assertFetches(t, downloads(u.URL, cache), amd64("kubelet")))
	assertFetches(t, downloads(u.URL, cache), amd64("kubelet"))
	assert.Equal(t, u.requests(kubeletPath), 2)
}

func TestWhatAKilledProcessLeftIsSweptAway(t *testing.T) {
	cache := t.TempDir()
	abandoned, active := filepath.Join(cache, stagedPrefix+"1"), filepath.Join(cache, stagedPrefix+"2")
	assert.NilError(t, os.WriteFile(abandoned, nil, 0o600))
	assert.NilError(t, os.WriteFile(active, nil, 0o600))
	assert.NilError(t, os.Chtimes(abandoned, time.Time{}, time.Unix(1, 0)))

	assertFetches(t, downloads(newUpstream(t).URL, cache), amd64("kubelet"))
	assert.DeepEqual(t, filesUnder(t, cache), []string{
		".lock", stagedPrefix + "2", "blobs/sha256/" + sum(amd64("kubelet").String()), "bundle.json",
	})
}

func TestBadDownloadsAreRefusedAndNotKept(t *testing.T) {
	for name, test := range map[string]struct {
		content, checksum, want string
	}{
		"wrong checksum":          {"altered", sum("original"), "but its published checksum is"},
		"checksum of other files": {"x", sum("x") + "  other.tar.gz\n", "has no checksum for"},
		"login page as checksum":  {"x", "<html>Sign in</html>", "has no checksum for"},
		"too large":               {content: strings.Repeat("x", 5000), want: "larger than 4096 bytes"},
		"not an archive":          {content: "this is not gzip", want: "gzip: invalid header"},
		"bomb":                    {content: tgz(t, regular("crictl", strings.Repeat("x", 1<<20))), want: "expands to more than 4096 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			u, cache := newUpstream(t), t.TempDir()
			if test.checksum == "" {
				test.checksum = sum(test.content)
			}
			u.serve(crictlPath, test.content)
			u.serve(crictlPath+".sha256", test.checksum)
			d := downloads(u.URL, cache)
			d.sizeLimit = 4096

			_, err := d.Fetch(t.Context(), amd64("crictl"))
			assert.ErrorContains(t, err, test.want)
			assert.Assert(t, fail.HasNext(err))
			assert.Assert(t, u.requests(crictlPath) <= 1, "a permanent error was retried")
			assert.Assert(t, is.Len(filesUnder(t, cache), 0))
		})
	}
}

func TestArchivesCannotWriteOutsideTheCache(t *testing.T) {
	u, root := newUpstream(t), t.TempDir()
	u.serve(crictlPath+".sha256", u.publish(crictlPath, tgz(t,
		regular("../crictl", "x"),
		regular(filepath.Join(root, "absolute"), "x"),
		member{header: tar.Header{Name: "crictl", Typeflag: tar.TypeSymlink, Linkname: "../linked"}},
	)))
	_, err := downloads(u.URL, filepath.Join(root, "cache")).Fetch(t.Context(), amd64("crictl"))
	assert.ErrorContains(t, err, "does not hold that program")
	assert.DeepEqual(t, filesUnder(t, root), []string{"cache/.lock", "cache/bundle.json"})
}

func TestRefsThatCannotBeDownloaded(t *testing.T) {
	d := downloads(newUpstream(t).URL, t.TempDir())
	for ref, want := range map[Ref]string{
		{"kubelet", "1.34.99", "amd64"}:     "404 Not Found\nnext: check that this version exists",
		{"kubelet", "1.34.3/../x", "amd64"}: "is not a version of kubernetes",
		{"kubelet", "1.34.3", "s390x"}:      "use amd64 or arm64",
		{"helm", "1.0.0", "amd64"}:          `no artifact is named "helm"`,
		amd64(NodeImage):                    "is not published",
	} {
		assert.ErrorContains(t, d.Check(t.Context(), ref), want)
		_, err := d.Fetch(t.Context(), ref)
		assert.ErrorContains(t, err, want)
	}
}

func TestResolveOnline(t *testing.T) {
	u := newUpstream(t)
	u.serve("/dl.k8s.io/release/stable-1.35.txt", "<html>Sign in</html>")
	u.serve("/dl.k8s.io/release/stable-1.37.txt", "v1.37.9\n")
	d := downloads(u.URL, t.TempDir())

	got, err := d.Resolve(t.Context(), Versions{Etcd: "v3.5.21", Containerd: "2.3"})
	assert.NilError(t, err)
	assert.Equal(t, got, Defaults(Versions{Kubernetes: "1.37.9", Etcd: "3.5.21", Containerd: "2.3.9"}))

	recorded := Defaults(Versions{Kubernetes: "1.33.1"})
	got, err = d.Resolve(t.Context(), recorded)
	assert.NilError(t, err)
	assert.Equal(t, got, recorded)

	for given, want := range map[Versions]string{
		{Kubernetes: "1.35"}:   "not a release of 1.35",
		{Kubernetes: "1.99"}:   "404 Not Found",
		{Kubernetes: "latest"}: `"latest" is not a version of kubernetes`,
		{Runc: "1.0"}:          "no patch release of runc 1.0 is known",
	} {
		_, err := d.Resolve(t.Context(), given)
		assert.ErrorContains(t, err, want)
	}
}
