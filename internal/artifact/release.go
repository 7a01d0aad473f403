package artifact

import (
	"fmt"
	"path"
	"strings"
)

const kubernetesReleases = "https://dl.k8s.io/release/"

// An asset is a file that a project publishes, with its checksum.
type asset struct {
	url, checksumURL string
	// members maps a path in a .tar.gz to the artifact found there. It is nil when the asset is the program itself.
	members map[string]Ref
}

// Origin returns the official URL of a program's asset, and the program's path in that .tar.gz, without a leading "./".
// The path is "" when the asset is the program itself. Both are "" for an image or an unknown name.
func Origin(ref Ref) (url, member string) {
	c, ok := componentOf(ref.Name)
	if !ok || ref.IsImage() {
		return "", ""
	}
	a := c.assetOf(ref)
	for name, held := range a.members {
		if held == ref {
			member = name
		}
	}
	return a.url, member
}

// assetOf returns the official asset that holds a program of the component.
func (c component) assetOf(ref Ref) asset {
	github := func(repo, file string) string {
		file = strings.NewReplacer("{V}", ref.Version, "{A}", ref.Arch).Replace(file)
		return fmt.Sprintf("https://github.com/%s/releases/download/v%s/%s", repo, ref.Version, file)
	}
	membersIn := func(dir string) map[string]Ref {
		members := map[string]Ref{}
		for _, name := range c.artifacts {
			members[path.Join(dir, path.Base(name))] = Ref{Name: name, Version: ref.Version, Arch: ref.Arch}
		}
		return members
	}
	switch c.name {
	case "etcd":
		url := github("etcd-io/etcd", "etcd-v{V}-linux-{A}.tar.gz")
		return asset{url, github("etcd-io/etcd", "SHA256SUMS"), membersIn(strings.TrimSuffix(path.Base(url), ".tar.gz"))}
	case "containerd":
		// The static build runs whatever the host's C library is.
		url := github("containerd/containerd", "containerd-static-{V}-linux-{A}.tar.gz")
		return asset{url, url + ".sha256sum", membersIn("bin")}
	case "runc":
		return asset{github("opencontainers/runc", "runc.{A}"), github("opencontainers/runc", "runc.sha256sum"), nil}
	case "cni":
		url := github("containernetworking/plugins", "cni-plugins-linux-{A}-v{V}.tgz")
		return asset{url, url + ".sha256", membersIn(".")}
	case "crictl":
		url := github("kubernetes-sigs/cri-tools", "crictl-v{V}-linux-{A}.tar.gz")
		return asset{url, url + ".sha256", membersIn(".")}
	default:
		url := fmt.Sprintf("%sv%s/bin/linux/%s/%s", kubernetesReleases, ref.Version, ref.Arch, ref.Name)
		return asset{url, url + ".sha256", nil}
	}
}

// digestIn finds the asset's digest in its checksum file: a digest alone, or sha256sum's lines, perhaps clear-signed.
func (a asset) digestIn(checksums string) (string, bool) {
	if only := strings.ToLower(strings.TrimSpace(checksums)); isDigest(only) {
		return only, true
	}
	for line := range strings.Lines(checksums) {
		fields := strings.Fields(line)
		if len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == path.Base(a.url) {
			digest := strings.ToLower(fields[0])
			return digest, isDigest(digest)
		}
	}
	return "", false
}
