package artifact

import "strings"

// The names of the images.
const (
	PauseImage   = "image/pause"
	CoreDNSImage = "image/coredns"
	BusyboxImage = "image/busybox"
	HAProxyImage = "image/haproxy"
	NodeImage    = "image/node"
	EtcdImage    = "image/etcd"

	APIServerImage         = "image/kube-apiserver"
	ControllerManagerImage = "image/kube-controller-manager"
	SchedulerImage         = "image/kube-scheduler"
	ProxyImage             = "image/kube-proxy"
)

// addonImages starts the name of an add-on's images, whose versions are their whole references.
const addonImages = "image/addon/"

// ComponentImages are needed only where Kubernetes' own components run as pods, so All leaves them out.
func ComponentImages() []string {
	return []string{EtcdImage, APIServerImage, ControllerManagerImage, SchedulerImage, ProxyImage}
}

// Ref names one program or one image.
type Ref struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Arch    string `json:"arch"`
}

func (r Ref) String() string { return strings.TrimSpace(r.Name + " " + r.Version + " " + r.Arch) }

// IsImage reports whether r is an image rather than a program.
func (r Ref) IsImage() bool { return strings.HasPrefix(r.Name, "image/") }

// Image returns the reference by which a container runtime knows r, or "" for a program.
func (r Ref) Image() string {
	if strings.HasPrefix(r.Name, addonImages) {
		return r.Version
	}
	switch r.Name {
	case PauseImage:
		return "registry.k8s.io/pause:" + r.Version
	case CoreDNSImage:
		return "registry.k8s.io/coredns/coredns:v" + r.Version
	case BusyboxImage:
		return "docker.io/library/busybox:" + r.Version
	case HAProxyImage:
		return "docker.io/library/haproxy:" + r.Version
	case EtcdImage:
		return "registry.k8s.io/etcd:" + r.Version + "-0"
	case APIServerImage, ControllerManagerImage, SchedulerImage, ProxyImage:
		return "registry.k8s.io/" + strings.TrimPrefix(r.Name, "image/") + ":v" + r.Version
	case NodeImage:
		return "localhost/slipway-node:" + r.Version
	}
	return ""
}

// Tag is the name in an image's archive, which cannot hold a digest.
func (r Ref) Tag() string { return strings.Replace(r.Image(), "@sha256:", ":sha256-", 1) }

// CNIPlugins lists the reference plugins that nodes get. The artifact of each is named "cni/PLUGIN".
func CNIPlugins() []string {
	return []string{
		"bandwidth", "bridge", "firewall", "host-device", "host-local", "ipvlan", "loopback",
		"macvlan", "portmap", "ptp", "sbr", "static", "tuning", "vlan",
	}
}
