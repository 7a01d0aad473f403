//go:build e2e

package harness

import (
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"gotest.tools/v3/assert"
)

// The annotations that tools/conformance gives each image in a layout's index.
const (
	nameAnnotation = "org.opencontainers.image.ref.name"
	kindAnnotation = "slipway.kind"
)

// LayoutMirror is a mirror of the registries that the images of an OCI layout are named after.
type LayoutMirror struct {
	// Images holds the images' names by their kind, which is "upstream" or "stand-in".
	Images map[string][]string

	url   string
	hosts []string
}

// MirrorLayout serves the layout in dir on the gateway of an open fleet, without TLS or a login.
func (f *Fleet) MirrorLayout(t testing.TB, dir string) *LayoutMirror {
	t.Helper()
	index, err := layout.ImageIndexFromPath(dir)
	assert.NilError(t, err)
	manifest, err := index.IndexManifest()
	assert.NilError(t, err)

	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	loading := httptest.NewServer(images)
	defer loading.Close()
	m := &LayoutMirror{Images: map[string][]string{}}
	for _, entry := range manifest.Manifests {
		named, kind := entry.Annotations[nameAnnotation], entry.Annotations[kindAnnotation]
		host, repository, _ := strings.Cut(named, "/")
		tag, err := name.NewTag(loading.Listener.Addr().String() + "/" + repository)
		assert.NilError(t, err)
		image, err := index.Image(entry.Digest)
		assert.NilError(t, err)
		assert.NilError(t, remote.Write(tag, image))

		m.Images[kind] = append(m.Images[kind], named)
		if !slices.Contains(m.hosts, host) {
			m.hosts = append(m.hosts, host)
		}
	}

	server := f.server(t, nil, images)
	server.Start()
	m.url = server.URL
	return m
}

// Registries is the file's registries line that sends nodes to the mirror.
func (m *LayoutMirror) Registries() string {
	var entries []string
	for _, host := range m.hosts {
		entries = append(entries, "{host: "+host+", mirrors: ['"+m.url+"']}")
	}
	return "registries: [" + strings.Join(entries, ", ") + "]\n"
}
