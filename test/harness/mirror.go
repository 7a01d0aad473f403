//go:build e2e

package harness

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
)

// Mirror serves the bundle's programs and images as an artifacts.mirror does, without a login.
// A file that uses it needs Components. For nodes' pulls, URL + "/v2/" is a mirror of every registry.
func (f *Fleet) Mirror(t testing.TB, kubernetes ...string) *Server {
	t.Helper()
	root := t.TempDir()
	for _, version := range kubernetes {
		publishPrograms(t, root, version)
	}
	files, images := http.FileServer(http.Dir(root)), bundledImages(t, kubernetes...)
	s := f.server(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i := strings.Index(r.URL.Path, "/v2/"); i >= 0 {
			http.StripPrefix(r.URL.Path[:i], images).ServeHTTP(w, r)
		} else {
			files.ServeHTTP(w, r)
		}
	}))
	s.Start()
	return s
}

// publishPrograms writes those that go with a Kubernetes version under root, at the paths of their official URLs.
func publishPrograms(t testing.TB, root, kubernetes string) {
	t.Helper()
	archives := map[string]map[string]string{}
	for _, ref := range BundledVersions(t, kubernetes).All(runtime.GOARCH) {
		url, member := artifact.Origin(ref)
		if url == "" {
			continue
		}
		asset := filepath.Join(root, strings.TrimPrefix(url, "https://"))
		assert.NilError(t, os.MkdirAll(filepath.Dir(asset), 0o700))
		_, program := Bundled(t, kubernetes, ref.Name)
		if _, err := os.Stat(asset); err == nil {
			// An earlier version of Kubernetes goes with the same one.
			continue
		}
		if member == "" {
			assert.NilError(t, os.Symlink(program, asset))
			publishChecksum(t, asset)
			continue
		}
		if archives[asset] == nil {
			archives[asset] = map[string]string{}
		}
		archives[asset][member] = program
	}
	for asset, members := range archives {
		writeArchive(t, asset, members)
		publishChecksum(t, asset)
	}
}

// Relay serves the site where the hosts reach it.
func (f *Fleet) Relay(t testing.TB, site *Repository) *Server {
	t.Helper()
	s := f.server(t, nil, site.Config.Handler)
	s.Start()
	return s
}

// Components is the value of kubernetes.components that asks for the versions in the bundle.
func Components(t testing.TB, kubernetes string) string {
	t.Helper()
	v := BundledVersions(t, kubernetes)
	return fmt.Sprintf("{etcd: %s, containerd: %s, runc: %s, cni: %s, crictl: %s}", v.Etcd, v.Containerd, v.Runc, v.CNI, v.Crictl)
}

// publishChecksum writes the file in which the asset's project publishes its digest.
func publishChecksum(t testing.TB, asset string) {
	t.Helper()
	file, err := artifact.Describe(asset)
	assert.NilError(t, err)
	dir, name := filepath.Split(asset)
	checksums, text := name+".sha256", file.SHA256+"  "+name+"\n"
	switch {
	case strings.HasPrefix(name, "etcd-"):
		checksums = "SHA256SUMS"
	case strings.HasPrefix(name, "runc."):
		checksums = "runc.sha256sum"
	case strings.HasPrefix(name, "containerd-"):
		checksums = name + ".sha256sum"
	case !strings.HasPrefix(name, "cni-"):
		text = file.SHA256
	}
	assert.NilError(t, os.WriteFile(filepath.Join(dir, checksums), []byte(text), 0o600))
}

func writeArchive(t testing.TB, asset string, members map[string]string) {
	t.Helper()
	out, err := os.Create(asset)
	assert.NilError(t, err)
	zipped, err := gzip.NewWriterLevel(out, gzip.NoCompression)
	assert.NilError(t, err)
	archive := tar.NewWriter(zipped)
	for name, program := range members {
		content, err := os.ReadFile(program)
		assert.NilError(t, err)
		if strings.HasPrefix(path.Base(asset), "cni-") {
			// As in the official archive.
			name = "./" + name
		}
		assert.NilError(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		_, err = archive.Write(content)
		assert.NilError(t, err)
	}
	assert.NilError(t, archive.Close())
	assert.NilError(t, zipped.Close())
	assert.NilError(t, out.Close())
}
