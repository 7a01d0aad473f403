package artifact

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// newFullMirror serves the programs and, from a real registry, the images. Its pause 3.9 is for amd64 only.
func newFullMirror(t *testing.T) *httptest.Server {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	mux := http.NewServeMux()
	mux.Handle("/", newUpstream(t))
	mux.Handle("/v2/", images)
	for _, host := range []string{"/registry.k8s.io", "/index.docker.io"} {
		mux.Handle(host+"/", http.StripPrefix(host, images))
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	push := func(path string, content remote.Taggable) {
		tag, err := name.NewTag(server.Listener.Addr().String() + "/" + path)
		assert.NilError(t, err)
		assert.NilError(t, remote.Push(tag, content))
	}
	for _, path := range []string{"pause:3.10.1", "coredns/coredns:v1.12.1", "library/busybox:1.37.0", "library/haproxy:3.2.12"} {
		push(path, mutate.AppendManifests(empty.Index, imageFor(t, "amd64"), imageFor(t, "arm64")))
	}
	push("pause:3.9", imageFor(t, "amd64").Add.(v1.Image))
	return server
}

func imageFor(t *testing.T, arch string) mutate.IndexAddendum {
	image, err := random.Image(256, 2)
	assert.NilError(t, err)
	config, err := image.ConfigFile()
	assert.NilError(t, err)
	config.OS, config.Architecture = "linux", arch
	image, err = mutate.ConfigFile(image, config)
	assert.NilError(t, err)
	return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}}
}

func TestImagesArePulledUnderTheirOfficialNames(t *testing.T) {
	mirror, cache := newFullMirror(t), t.TempDir()
	d := downloads(mirror.URL, cache)
	assert.NilError(t, d.Check(t.Context(), amd64(PauseImage)))
	assert.Assert(t, is.Len(filesUnder(t, cache), 0))

	for ref, want := range map[Ref]string{
		amd64(PauseImage):                      "registry.k8s.io/pause:3.10.1",
		amd64(BusyboxImage):                    "docker.io/library/busybox:1.37.0",
		published().Ref(CoreDNSImage, "arm64"): "registry.k8s.io/coredns/coredns:v1.12.1",
	} {
		file, err := d.Fetch(t.Context(), ref)
		assert.NilError(t, err)
		manifest, err := tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(file.Path) })
		assert.NilError(t, err)
		assert.DeepEqual(t, manifest[0].RepoTags, []string{want})
		image, err := tarball.ImageFromPath(file.Path, nil)
		assert.NilError(t, err)
		assert.NilError(t, validate.Image(image))
		config, err := image.ConfigFile()
		assert.NilError(t, err)
		assert.Equal(t, config.Architecture, ref.Arch)
	}

	mirror.Close()
	_, err := downloads(mirror.URL, cache).Fetch(t.Context(), amd64(PauseImage))
	assert.NilError(t, err)
}

func TestImagesThatCannotBeHad(t *testing.T) {
	d := downloads(newFullMirror(t).URL, t.TempDir())
	assert.ErrorContains(t, d.Check(t.Context(), Ref{PauseImage, "3.9", "arm64"}), `is built for "amd64"`)
	assert.ErrorContains(t, d.Check(t.Context(), Ref{PauseImage, "9.9", "amd64"}), "check that this version exists")
}
