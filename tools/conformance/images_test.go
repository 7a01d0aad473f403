package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func emptyRegistry() http.Handler { return registry.New(registry.Logger(log.New(io.Discard, "", 0))) }

// serve returns the loopback address of the handler.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// publish pushes an index for two architectures, as upstream does, and returns the digest of this machine's image.
func publish(t *testing.T, image string) (digest v1.Hash) {
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"other", runtime.GOARCH} {
		content, err := random.Image(64, 2)
		assert.NilError(t, err)
		digest, err = content.Digest()
		assert.NilError(t, err)
		platform := &v1.Platform{OS: "linux", Architecture: arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: content, Descriptor: v1.Descriptor{Platform: platform}})
	}
	tag, err := name.NewTag(image)
	assert.NilError(t, err)
	assert.NilError(t, remote.WriteIndex(tag, index))
	return digest
}

// held returns the layout's image of that name, which must be whole and of that kind.
func held(t *testing.T, dir, image, kind string) v1.Image {
	t.Helper()
	index, err := layout.ImageIndexFromPath(dir)
	assert.NilError(t, err)
	manifest, err := index.IndexManifest()
	assert.NilError(t, err)
	for _, entry := range manifest.Manifests {
		if entry.Annotations[nameAnnotation] == image {
			assert.Equal(t, entry.Annotations[kindAnnotation], kind)
			content, err := index.Image(entry.Digest)
			assert.NilError(t, err)
			assert.NilError(t, validate.Image(content))
			return content
		}
	}
	t.Fatalf("the layout lacks %s", image)
	return nil
}

func TestPullTakesWhatExistsAndNamesTheRest(t *testing.T) {
	host, dir := serve(t, emptyRegistry()), filepath.Join(t.TempDir(), "images")
	present, absent := host+"/tests/present:1", host+"/tests/absent:1"
	published := publish(t, present)

	missing, err := pull(t.Context(), io.Discard, dir, []string{absent, present})
	assert.NilError(t, err)
	assert.DeepEqual(t, missing, []string{absent})
	digest, err := held(t, dir, present, upstream).Digest()
	assert.NilError(t, err)
	assert.Equal(t, digest, published)
}

func TestPullProbesASilentRegistryOnce(t *testing.T) {
	closed := httptest.NewServer(emptyRegistry())
	closed.Close()
	host := closed.Listener.Addr().String()
	images := []string{host + "/tests/a:1", host + "/tests/b:1"}

	var said strings.Builder
	missing, err := pull(t.Context(), &said, t.TempDir(), images)
	assert.NilError(t, err)
	assert.DeepEqual(t, missing, images)
	assert.Equal(t, strings.Count(said.String(), "does not answer"), 1)
}

func TestPullFailsWhenADownloadBreaks(t *testing.T) {
	images := emptyRegistry()
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		images.ServeHTTP(w, r)
	}))
	publish(t, host+"/tests/a:1")

	_, err := pull(t.Context(), io.Discard, t.TempDir(), []string{host + "/tests/a:1"})
	assert.ErrorContains(t, err, "pulling "+host+"/tests/a:1")
}

func TestPackGivesEachTagItsOwnID(t *testing.T) {
	dir, archive := t.TempDir(), filepath.Join(t.TempDir(), "layer.tar")
	emptyArchive := make([]byte, 1024)
	assert.NilError(t, os.WriteFile(archive, emptyArchive, 0o600))

	ids := map[v1.Hash]bool{}
	for _, image := range []string{"registry.test/a:1", "registry.test/a:2"} {
		assert.NilError(t, pack(dir, image, `{"Cmd": ["sh"]}`, []string{archive}))
		packed := held(t, dir, image, standIn)
		file, err := packed.ConfigFile()
		assert.NilError(t, err)
		assert.DeepEqual(t, file.Config.Cmd, []string{"sh"})
		assert.Check(t, cmp.Len(file.RootFS.DiffIDs, 1))
		id, err := packed.ConfigName()
		assert.NilError(t, err)
		ids[id] = true
	}
	assert.Check(t, cmp.Len(ids, 2))
}

func TestPackRefusesAnUnknownSetting(t *testing.T) {
	err := pack(t.TempDir(), "registry.test/a:1", `{"Command": ["sh"]}`, nil)
	assert.ErrorContains(t, err, `unknown field "Command"`)
}
