package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
)

const (
	kubeletPath = "/dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet"
	etcdFolder  = "/github.com/etcd-io/etcd/releases/download/v3.6.5/"
	etcdPath    = etcdFolder + "etcd-v3.6.5-linux-amd64.tar.gz"
	crictlPath  = "/github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0/crictl-v1.34.0-linux-amd64.tar.gz"
)

func published() Versions {
	return Versions{
		Kubernetes: "1.34.3", Etcd: "3.6.5", Containerd: "2.1.5", Runc: "1.4.3", CNI: "1.9.1", Crictl: "1.34.0",
		CoreDNS: "1.12.1", Pause: "3.10.1", Busybox: "1.37.0", HAProxy: "3.2.12",
	}
}

func amd64(name string) Ref { return published().Ref(name, "amd64") }

// upstream is a loopback mirror with the official layout, spelled out here apart from the code under test.
// The content of each program is its Ref.
type upstream struct {
	*httptest.Server
	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	hits     map[string]int
}

func newUpstream(t *testing.T) *upstream {
	u := &upstream{handlers: map[string]http.HandlerFunc{}, hits: map[string]int{}}
	u.Server = httptest.NewServer(u)
	t.Cleanup(u.Close)

	u.serve("/dl.k8s.io/release/stable-1.34.txt", "v1.34.3\n")
	etcdSums, runcSums := "", "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n"
	for _, arch := range []string{"amd64", "arm64"} {
		content := func(name string) string { return published().Ref(name, arch).String() }
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet", "kubectl", "kubeadm"} {
			path := "/dl.k8s.io/release/v1.34.3/bin/linux/" + arch + "/" + name
			u.serve(path, content(name))
			u.serve(path+".sha256", sum(content(name)))
		}

		dir := "etcd-v3.6.5-linux-" + arch
		etcdSums += u.publish(etcdFolder+dir+".tar.gz", tgz(t,
			regular(dir+"/README.md", "text"), regular(dir+"/etcd", content("etcd")),
			regular(dir+"/etcdctl", content("etcdctl")), regular(dir+"/etcdutl", content("etcdutl"))))

		path := "/github.com/containerd/containerd/releases/download/v2.1.5/containerd-static-2.1.5-linux-" + arch + ".tar.gz"
		u.serve(path+".sha256sum", u.publish(path, tgz(t,
			regular("bin/containerd", content("containerd")), regular("bin/ctr", content("ctr")),
			regular("bin/containerd-shim-runc-v2", content("containerd-shim-runc-v2")))))

		runcSums += u.publish("/github.com/opencontainers/runc/releases/download/v1.4.3/runc."+arch, content("runc"))

		var plugins []member
		for _, plugin := range CNIPlugins() {
			plugins = append(plugins, regular("./"+plugin, content("cni/"+plugin)))
		}
		path = "/github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-" + arch + "-v1.9.1.tgz"
		u.serve(path+".sha256", u.publish(path, tgz(t, plugins...)))

		path = "/github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0/crictl-v1.34.0-linux-" + arch + ".tar.gz"
		u.serve(path+".sha256", u.publish(path, tgz(t, regular("crictl", content("crictl"))))[:64]+"\n")
	}
	u.serve(etcdFolder+"SHA256SUMS", etcdSums)
	u.serve("/github.com/opencontainers/runc/releases/download/v1.4.3/runc.sha256sum", runcSums+"-----BEGIN PGP SIGNATURE-----\n")
	return u
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	u.mu.Lock()
	u.hits[r.URL.Path]++
	handler, ok := u.handlers[r.URL.Path]
	u.mu.Unlock()
	if !ok {
		handler = http.NotFound
	}
	handler(w, r)
}

func (u *upstream) handle(path string, handler http.HandlerFunc) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.handlers[path] = handler
}

func (u *upstream) serve(path, content string) {
	u.handle(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(content)) })
}

// publish serves a file and returns its line for a checksum file.
func (u *upstream) publish(path, content string) string {
	u.serve(path, content)
	return sum(content) + "  " + filepath.Base(path) + "\n"
}

func (u *upstream) requests(path string) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.hits[path]
}

// downloads stands for a new process that uses the mirror and the cache.
func downloads(mirror, cache string) *Downloads {
	d := NewDownloads(Options{CacheDir: cache, Mirror: mirror})
	d.firstPause = 0
	return d
}

type member struct {
	header  tar.Header
	content string
}

func regular(name, content string) member {
	return member{tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o755, Size: int64(len(content))}, content}
}

func tgz(t *testing.T, members ...member) string {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	for _, m := range members {
		assert.NilError(t, w.WriteHeader(&m.header))
		_, err := w.Write([]byte(m.content))
		assert.NilError(t, err)
	}
	assert.NilError(t, w.Close())
	assert.NilError(t, zipped.Close())
	return archive.String()
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// assertFetches checks that the source gives a file whose content is the ref.
func assertFetches(t *testing.T, from Source, ref Ref) File {
	t.Helper()
	file, err := from.Fetch(t.Context(), ref)
	assert.NilError(t, err)
	content, err := os.ReadFile(file.Path)
	assert.NilError(t, err)
	assert.Equal(t, string(content), ref.String())
	assert.Equal(t, file.SHA256, sum(ref.String()))
	assert.Equal(t, file.Size, int64(len(content)))
	return file
}

func filesUnder(t *testing.T, dir string) []string {
	t.Helper()
	var files []string
	assert.NilError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}

// corrupt changes a file's content but not its size.
func corrupt(t *testing.T, file File) {
	t.Helper()
	assert.NilError(t, os.WriteFile(file.Path, make([]byte, file.Size), 0o600))
}
