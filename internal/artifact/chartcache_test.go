package artifact

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
)

// chartCache stands for a new process.
func chartCache(bundle *Bundle, mirror, cache string) *ChartCache {
	s := NewChartCache(bundle, Options{CacheDir: cache, Mirror: mirror})
	s.mirrored.firstPause, s.direct.firstPause = 0, 0
	return s
}

func TestAChartCacheWritesOnlyWithKeepAndDownloadsOnlyOnline(t *testing.T) {
	site, cache := newUpstream(t), t.TempDir()
	site.serve("/a.yaml", "content")
	take := func(keep, offline bool) error {
		s := chartCache(nil, "", cache)
		s.Keep, s.Offline = keep, offline
		for range 2 {
			content, err := s.URL(t.Context(), site.URL+"/a.yaml", sum("content"))
			if err != nil {
				return err
			}
			assert.Equal(t, string(content), "content")
		}
		return nil
	}
	assert.NilError(t, take(false, false))
	assert.ErrorIs(t, take(true, true), ErrOffline)
	assert.Check(t, is.Len(filesUnder(t, cache), 0))
	assert.Equal(t, site.requests("/a.yaml"), 1)

	assert.NilError(t, take(true, false))
	assert.NilError(t, take(false, true))
	assert.NilError(t, take(false, false))
	assert.Equal(t, site.requests("/a.yaml"), 2)

	d := downloads("", cache)
	e, _, err := d.cached(Ref{Name: addonFiles + "sha256:" + sum("content")})
	assert.NilError(t, err)
	file, err := d.cache.open(t.Context(), e)
	assert.NilError(t, err)
	corrupt(t, file)
	assert.ErrorIs(t, take(false, true), ErrOffline)
	assert.NilError(t, take(true, false))
	assert.NilError(t, take(false, true))
}

func TestOnlyWhatIsPinnedGoesThroughTheMirror(t *testing.T) {
	site, mirror := newUpstream(t), newUpstream(t)
	folder := "/" + site.Listener.Addr().String()
	site.serve("/a.yaml", "direct")
	mirror.serve(folder+"/sums.txt", mirror.publish(folder+"/a.yaml", "mirrored")+mirror.publish(folder+"/b.yaml", "published"))
	mirror.serve(folder+"/b.yaml", "replaced")
	s := chartCache(nil, mirror.URL, t.TempDir())

	content, err := s.URL(t.Context(), site.URL+"/a.yaml", sum("direct"))
	assert.NilError(t, err)
	assert.Equal(t, string(content), "direct")
	content, err = s.Release(t.Context(), site.URL+"/a.yaml", site.URL+"/sums.txt")
	assert.NilError(t, err)
	assert.Equal(t, string(content), "mirrored")
	_, err = s.Release(t.Context(), site.URL+"/b.yaml", site.URL+"/sums.txt")
	assert.ErrorContains(t, err, "has digest "+sum("replaced")+", not "+sum("published"))
}

func TestASiteThatIsAwayIsToldFromOneThatRefuses(t *testing.T) {
	site := newUpstream(t)
	site.serve("/other", "other")
	site.handle("/away", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	for path, want := range map[string]fail.Kind{"/away": fail.Failed, "/absent": fail.Refused, "/other": fail.Refused, "/%zz": fail.Refused} {
		_, err := chartCache(nil, "", t.TempDir()).Download(t.Context(), Access{Login: url.UserPassword("me", "hunter2")}, site.URL+path+"?token=hunter2", sum("content"))
		assert.Assert(t, fail.HasNext(err), path)
		assert.Check(t, fail.KindOf(err) == want && !strings.Contains(err.Error(), "hunter2"), err)
	}
}

func TestABundleCarriesWhatWasTakenAndTheImages(t *testing.T) {
	site, mirror, dir := newUpstream(t), newFullMirror(t), t.TempDir()
	site.serve("/a.yaml", "content")
	writeBundle(t, dir, published())
	image, err := AddonImage("shop", "busybox:1.37.0", "arm64")
	assert.NilError(t, err)

	// The second bundle is made from the first alone.
	from := chartCache(nil, mirror.URL, t.TempDir())
	for _, to := range []string{dir, t.TempDir()} {
		content, err := from.URL(t.Context(), site.URL+"/a.yaml", sum("content"))
		assert.NilError(t, err)
		assert.Equal(t, string(content), "content")
		var added []Ref
		assert.NilError(t, from.AddTo(t.Context(), to, []Ref{image}, func(ref Ref) { added = append(added, ref) }))
		assert.Check(t, is.Len(added, 2))

		bundle, err := OpenBundle(to)
		assert.NilError(t, err)
		assert.Equal(t, bundle.holds(amd64("kubelet")), to == dir)
		from = chartCache(bundle, site.URL, t.TempDir())
		from.Offline = true
		assert.DeepEqual(t, from.Images("shop"), []Ref{image})
		assert.Check(t, is.Len(from.Images("other"), 0))
	}
}

func TestAddonImagesAreNamedAsContainerdNamesThem(t *testing.T) {
	digest := "@sha256:" + sum("")
	for given, want := range map[string]string{
		"nginx": "docker.io/library/nginx:latest", "docker.io/team/a:1": "docker.io/team/a:1", "example.com:5000/a:1": "example.com:5000/a:1",
		"example.com/a:1" + digest: "example.com/a" + digest,
	} {
		ref, err := AddonImage("shop", given, "amd64")
		assert.NilError(t, err)
		assert.Check(t, is.Equal(ref.Image(), want))
	}
	_, err := AddonImage("shop", "${IMAGE}", "amd64")
	assert.ErrorContains(t, err, "shop: ")
}
