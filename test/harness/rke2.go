//go:build e2e

package harness

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"
	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
)

// BundleRKE2 returns a new bundle with these releases of the stand-in, such as 1.34.3+rke2r1, and all that the default one has.
// The site goes on serving them.
func (r *Repository) BundleRKE2(t testing.TB, cni string, releases ...string) string {
	t.Helper()
	u := NewUser(t)
	u.GoOnline()
	u.Run(t, "cp", "--recursive", "--symbolic-link", os.Getenv(bundleVariable), "bundle").OK(t)
	for _, release := range releases {
		r.publishRKE2(t, release)
		u.Write(t, File, fmt.Sprintf(`{apiVersion: slipway/v1, name: any, provider: {hetzner: {location: fsn1}}, artifacts: {mirror: '%s'},
  kubernetes: {distribution: rke2, version: %s}, network: {cni: %s}}`, r.URL, release, cni))
		u.Slipway(t, "bundle", "--out", "bundle").OK(t)
	}
	return u.Path("bundle")
}

func (r *Repository) publishRKE2(t testing.TB, release string) {
	t.Helper()
	kubernetes, _, _ := strings.Cut(release, "+")
	version := "v" + release
	dir := r.Path("github.com/rancher/rke2/releases/download/" + version)
	assert.NilError(t, os.MkdirAll(dir, 0o700))
	asset := func(name, extension string) string {
		return filepath.Join(dir, name+".linux-"+runtime.GOARCH+extension)
	}

	standIn, err := os.ReadFile(filepath.Join(filepath.Dir(os.Getenv(binaryVariable)), "rke2"))
	assert.NilError(t, err, "build test/rke2 beside %s", binaryVariable)
	program := filepath.Join(t.TempDir(), "rke2")
	assert.NilError(t, os.WriteFile(program, append(standIn, "\nrke2-version="+version+"\n"...), 0o600))
	writeArchive(t, asset("rke2", ".tar.gz"), map[string]string{"bin/rke2": program})

	about, members := rke2Payload(t, kubernetes)
	about["Version"] = version
	writeImageSet(t, asset("rke2-images-core", ".tar.zst"), about, members)
	for _, set := range []string{"canal", "cilium", "calico", "flannel", "traefik", "ingress-nginx"} {
		writeImageSet(t, asset("rke2-images-"+set, ".tar.zst"), map[string]string{"Version": version, "Set": set}, nil)
	}

	assets, err := filepath.Glob(filepath.Join(dir, "rke2*"))
	assert.NilError(t, err)
	var checksums []byte
	for _, asset := range assets {
		file, err := artifact.Describe(asset)
		assert.NilError(t, err)
		checksums = fmt.Appendf(checksums, "%s  %s\n", file.SHA256, filepath.Base(asset))
	}
	assert.NilError(t, os.WriteFile(filepath.Join(dir, "sha256sum-"+runtime.GOARCH+".txt"), checksums, 0o600))

	busybox, archive := Bundled(t, kubernetes, artifact.BusyboxImage)
	image, err := tarball.ImageFromPath(archive, nil)
	assert.NilError(t, err)
	tag, err := name.NewTag(r.Listener.Addr().String() + "/library/busybox:" + busybox.Version)
	assert.NilError(t, err)
	assert.NilError(t, remote.Write(tag, image))
}

// rke2Payload returns the names of the images that the stand-in runs, and the bundle's files by their place in its archive.
func rke2Payload(t testing.TB, kubernetes string) (images, members map[string]string) {
	t.Helper()
	images, members = map[string]string{}, map[string]string{}
	programs := []string{
		"etcd", "etcdutl", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet", "kubectl",
		"containerd", "containerd-shim-runc-v2", "ctr", "runc", "cni/host-local", "cni/loopback", "cni/portmap", "cni/ptp",
	}
	if BundledVersions(t, kubernetes).Crictl != "" {
		programs = append(programs, "crictl")
	}
	for _, program := range programs {
		_, members["bin/"+path.Base(program)] = Bundled(t, kubernetes, program)
	}
	names := map[string]string{"Pause": artifact.PauseImage, "CoreDNS": artifact.CoreDNSImage, "Busybox": artifact.BusyboxImage}
	for field, image := range names {
		ref, file := Bundled(t, kubernetes, image)
		images[field], members["images/"+path.Base(image)+".tar"] = ref.Image(), file
	}
	return images, members
}

func writeImageSet(t testing.TB, asset string, about, members map[string]string) {
	t.Helper()
	out, err := os.Create(asset)
	assert.NilError(t, err)
	packed, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest))
	assert.NilError(t, err)
	archive := tar.NewWriter(packed)
	first, err := json.Marshal(about)
	assert.NilError(t, err)
	assert.NilError(t, archive.WriteHeader(&tar.Header{Name: "release.json", Mode: 0o644, Size: int64(len(first))}))
	_, err = archive.Write(first)
	assert.NilError(t, err)
	for _, member := range slices.Sorted(maps.Keys(members)) {
		file, err := os.Open(members[member])
		assert.NilError(t, err)
		info, err := file.Stat()
		assert.NilError(t, err)
		assert.NilError(t, archive.WriteHeader(&tar.Header{Name: member, Mode: 0o755, Size: info.Size()}))
		_, err = io.Copy(archive, file)
		assert.NilError(t, err)
		assert.NilError(t, file.Close())
	}
	assert.NilError(t, archive.Close())
	assert.NilError(t, packed.Close())
	assert.NilError(t, out.Close())
}
