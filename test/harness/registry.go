//go:build e2e

package harness

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
)

const (
	// RegistryName resolves nowhere. Only the proxy knows the way to it.
	RegistryName = "registry.test"
	// RegistryCAFile is in the user's home folder.
	RegistryCAFile = "registry-ca.pem"
)

// Registry serves the bundle's images under their usual paths, such as library/busybox, to Username only.
// Its certificate is for RegistryName and the Door, and is written to RegistryCAFile.
func (f *Fleet) Registry(t testing.TB, kubernetes string) *Server {
	t.Helper()
	const key = "registry-key.pem"
	f.Run(t, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN="+RegistryName,
		"-addext", "subjectAltName=DNS:"+RegistryName+",IP:"+f.Door, "-keyout", key, "-out", RegistryCAFile).OK(t)
	certificate, err := tls.LoadX509KeyPair(f.Path(RegistryCAFile), f.Path(key))
	assert.NilError(t, err)
	s := f.server(t, demandLogin("Authorization", "WWW-Authenticate", http.StatusUnauthorized), bundledImages(t, kubernetes))
	s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	s.StartTLS()
	return s
}

// Proxy is an HTTP proxy for Username only. Its one destination is the registry, as RegistryName.
func (f *Fleet) Proxy(t testing.TB, registry *Server) *Server {
	t.Helper()
	admit := demandLogin("Proxy-Authorization", "Proxy-Authenticate", http.StatusProxyAuthRequired)
	s := f.server(t, admit, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != RegistryName+":443" {
			http.Error(w, "this proxy leads only to "+RegistryName, http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", registry.Listener.Addr().String())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = far.Close() }()
		near, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(near, far)
			_ = near.Close()
		}()
		_, _ = io.Copy(far, buffered)
	}))
	s.Start()
	return s
}

func bundledImages(t testing.TB, kubernetes ...string) http.Handler {
	t.Helper()
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	loading := httptest.NewServer(images)
	defer loading.Close()
	for _, version := range kubernetes {
		pushImages(t, loading, version)
	}
	return images
}

func pushImages(t testing.TB, loading *httptest.Server, kubernetes string) {
	t.Helper()
	online := artifact.Defaults(artifact.Versions{Kubernetes: kubernetes})
	for _, held := range append(artifact.ComponentImages(), artifact.PauseImage, artifact.CoreDNSImage, artifact.BusyboxImage, artifact.HAProxyImage) {
		ref, path := Bundled(t, kubernetes, held)
		image, err := tarball.ImageFromPath(path, nil)
		assert.NilError(t, err)
		// Without a bundle, slipway asks for the tags in its own table.
		for _, tagged := range []artifact.Ref{ref, online.Ref(held, ref.Arch)} {
			_, repository, _ := strings.Cut(tagged.Image(), "/")
			tag, err := name.NewTag(loading.Listener.Addr().String() + "/" + repository)
			assert.NilError(t, err)
			assert.NilError(t, remote.Write(tag, image))
		}
	}
}
