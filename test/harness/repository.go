//go:build e2e

package harness

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
)

// Repository serves files, chart repositories and a registry on loopback. As an artifacts.mirror, it stands in for
// https://HOST/PATH with what is at HOST/PATH, and for every registry with its own.
type Repository struct {
	*httptest.Server
	*User
}

// NewRepository starts an empty one.
func NewRepository(t testing.TB) *Repository {
	s := &Repository{User: NewUser(t)}
	files, images := http.FileServer(http.Dir(s.Home)), registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i := strings.Index(r.URL.Path, "/v2/"); i >= 0 {
			http.StripPrefix(r.URL.Path[:i], images).ServeHTTP(w, r)
		} else {
			files.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// Helm runs stock helm, which SLIPWAY_HELM names.
func (u *User) Helm(t testing.TB, args ...string) Result {
	t.Helper()
	return u.Run(t, append([]string{Tool(t, "SLIPWAY_HELM")}, args...)...)
}

// Tool returns the path in a variable that make sets.
func Tool(t testing.TB, variable string) string {
	t.Helper()
	path := os.Getenv(variable)
	assert.Assert(t, filepath.IsAbs(path), "%s is not an absolute path\nnext: run the tests through make", variable)
	return path
}

// Publish adds the chart in a folder to a repository, under that version. One at oci://PATH goes to the registry.
func (r *Repository) Publish(t testing.TB, repository, chart, version string) {
	t.Helper()
	folder, inRegistry := strings.CutPrefix(repository, "oci://")
	said := strings.Fields(r.Helm(t, "package", chart, "--version", version, "--destination", folder).OK(t))
	if inRegistry {
		r.Helm(t, "push", "--plain-http", said[len(said)-1], "oci://"+r.Listener.Addr().String()+"/"+folder).OK(t)
	} else {
		r.Helm(t, "repo", "index", folder).OK(t)
	}
}

// PushProgram adds an image that is the bundle's busybox with a static program for its entry point.
func (r *Repository) PushProgram(t testing.TB, kubernetes, repositoryAndTag, program string) {
	t.Helper()
	_, path := Bundled(t, kubernetes, artifact.BusyboxImage)
	image, err := tarball.ImageFromPath(path, nil)
	assert.NilError(t, err)
	archive := filepath.Join(t.TempDir(), "layer.tar.gz")
	writeArchive(t, archive, map[string]string{"program": program})
	layer, err := tarball.LayerFromFile(archive)
	assert.NilError(t, err)
	image, err = mutate.AppendLayers(image, layer)
	assert.NilError(t, err)
	settings, err := image.ConfigFile()
	assert.NilError(t, err)
	settings.Config.Entrypoint, settings.Config.Cmd = []string{"/program"}, nil
	image, err = mutate.Config(image, settings.Config)
	assert.NilError(t, err)
	tag, err := name.NewTag(r.Listener.Addr().String() + "/" + repositoryAndTag)
	assert.NilError(t, err)
	assert.NilError(t, remote.Write(tag, image))
}
