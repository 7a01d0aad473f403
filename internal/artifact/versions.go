package artifact

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// Versions holds the version of each component, without a leading v. An empty Crictl leaves crictl out.
// Those of an Edition are only Kubernetes and Busybox.
type Versions struct {
	Kubernetes string `json:"kubernetes"`
	Etcd       string `json:"etcd"`
	Containerd string `json:"containerd"`
	Runc       string `json:"runc"`
	CNI        string `json:"cni"`
	Crictl     string `json:"crictl,omitempty"`
	CoreDNS    string `json:"coredns"`
	Pause      string `json:"pause"`
	Busybox    string `json:"busybox"`
	HAProxy    string `json:"haproxy"`
}

// A component is a project whose artifacts are released together, under one version.
type component struct {
	name      string
	version   func(*Versions) *string
	artifacts []string
}

func components() []component {
	var plugins []string
	for _, plugin := range CNIPlugins() {
		plugins = append(plugins, "cni/"+plugin)
	}
	return []component{
		{"kubernetes", func(v *Versions) *string { return &v.Kubernetes }, []string{
			"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet", "kubectl", "kubeadm",
		}},
		{"etcd", func(v *Versions) *string { return &v.Etcd }, []string{"etcd", "etcdctl", "etcdutl"}},
		{"containerd", func(v *Versions) *string { return &v.Containerd }, []string{"containerd", "containerd-shim-runc-v2", "ctr"}},
		{"runc", func(v *Versions) *string { return &v.Runc }, []string{"runc"}},
		{"cni", func(v *Versions) *string { return &v.CNI }, plugins},
		{"crictl", func(v *Versions) *string { return &v.Crictl }, []string{"crictl"}},
		{"coredns", func(v *Versions) *string { return &v.CoreDNS }, []string{CoreDNSImage}},
		{"pause", func(v *Versions) *string { return &v.Pause }, []string{PauseImage}},
		{"busybox", func(v *Versions) *string { return &v.Busybox }, []string{BusyboxImage}},
		{"haproxy", func(v *Versions) *string { return &v.HAProxy }, []string{HAProxyImage}},
	}
}

func componentOf(name string) (component, bool) {
	if slices.Contains(ComponentImages(), name) {
		name = strings.TrimPrefix(name, "image/")
	}
	for _, c := range components() {
		if slices.Contains(c.artifacts, name) {
			return c, true
		}
	}
	return component{}, false
}

// componentNamed panics on a name that components does not list.
func componentNamed(name string) component {
	all := components()
	return all[slices.IndexFunc(all, func(c component) bool { return c.name == name })]
}

// Of returns the version of the named component, such as "containerd".
func (v Versions) Of(component string) string { return *componentNamed(component).version(&v) }

// With returns v with another version of the named component.
func (v Versions) With(component, version string) Versions {
	*componentNamed(component).version(&v) = version
	return v
}

// Ref returns the named artifact at its component's version. An unknown name gets no version, unless it may be an edition's.
func (v Versions) Ref(name, arch string) Ref {
	ref := Ref{Name: name, Arch: arch}
	if name == NodeImage {
		ref.Version = nodeVersion()
	} else if c, ok := componentOf(name); ok {
		ref.Version = *c.version(&v)
	} else if v.OfEdition() {
		ref.Version = v.Kubernetes
	}
	return ref
}

// All lists what a complete bundle holds for one architecture.
func (v Versions) All(arch string) []Ref {
	var refs []Ref
	for _, c := range components() {
		if c.name == "crictl" && v.Crictl == "" || v.OfEdition() && c.name != "busybox" {
			continue
		}
		for _, name := range c.artifacts {
			refs = append(refs, v.Ref(name, arch))
		}
	}
	return append(refs, v.Ref(NodeImage, arch))
}

// trimmed drops the leading v that people copy from release pages.
func (v Versions) trimmed() Versions {
	for _, c := range components() {
		version := c.version(&v)
		*version = strings.TrimPrefix(*version, "v")
	}
	return v
}

// compare orders the builds of one release too, by their suffixes, which end in a number.
func compare(a, b string) int {
	buildA, buildB := semver.Build("v"+a), semver.Build("v"+b)
	return cmp.Or(semver.Compare("v"+a, "v"+b), len(buildA)-len(buildB), strings.Compare(buildA, buildB))
}

// Minor returns 1.34 for 1.34.3.
func Minor(version string) string {
	return strings.TrimPrefix(semver.MajorMinor("v"+version), "v")
}

func isBareMinor(version string) bool { return version != "" && version == Minor(version) }

// isExact reports whether version names one release of the component. Only pause has tags as short as 3.10.
func (c component) isExact(version string) bool {
	return semver.Canonical("v"+version) == "v"+version || c.name == "pause" && isBareMinor(version)
}

// bestMatch returns want itself if it is among the candidates, else the newest that an empty or bare want allows.
func bestMatch(candidates []string, want string) (best string, found bool) {
	if slices.Contains(candidates, want) {
		return want, true
	}
	for _, version := range candidates {
		if (want == "" || want == Minor(version)) && (!found || compare(version, best) > 0) {
			best, found = version, true
		}
	}
	return best, found
}
