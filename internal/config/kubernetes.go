package config

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Kubernetes chooses the distribution and configures its components.
type Kubernetes struct {
	Distribution string             `json:"distribution,omitempty" jsonschema:"enum=plain,enum=kubeadm,enum=rke2,default=plain" jsonschema_description:"How Kubernetes is installed: upstream binaries under systemd, kubeadm's static pods, or RKE2."`
	Version      string             `json:"version,omitempty" jsonschema:"oneof_type=string;number" jsonschema_description:"A release such as 1.37.3, or a minor such as 1.37; 1.31 to 1.37. A minor's patch is chosen once and recorded, and moves only if it is below the security floor. Left out, the minor is chosen once too. A release of RKE2 reads 1.36.3+rke2r1, which is also what 1.36.3 then means."`
	FeatureGates map[string]bool    `json:"featureGates,omitempty" jsonschema_description:"Feature gates for every Kubernetes component."`
	ExtraArgs    ExtraArgs          `json:"extraArgs,omitzero" jsonschema_description:"Flags that add to or override those slipway sets."`
	Kubelet      json.RawMessage    `json:"kubelet,omitempty" jsonschema_description:"Fields of a KubeletConfiguration (kubelet.config.k8s.io/v1beta1) for every node."`
	Components   Components         `json:"components,omitzero" jsonschema_description:"The versions of what runs beside Kubernetes, each as x.y.z. One that is left out is upgraded when it is below its security floor."`
	API          API                `json:"api,omitzero" jsonschema_description:"How the API server is reached."`
	Ingress      string             `json:"ingress,omitempty" jsonschema:"enum=traefik,enum=none,enum=ingress-nginx" jsonschema_description:"RKE2's ingress controller. Left out, it is chosen once and recorded: a cluster keeps what it has, and a new one gets traefik from 1.36 and none before. ingress-nginx is retired."`
	Bundled      map[string]Bundled `json:"bundled,omitempty" jsonschema_description:"The charts that RKE2 brings, by their names there."`
}

// Components pins the versions of what runs beside Kubernetes.
type Components struct {
	Etcd       string `json:"etcd,omitempty" jsonschema_description:"The version of etcd."`
	Containerd string `json:"containerd,omitempty" jsonschema_description:"The version of containerd."`
	Runc       string `json:"runc,omitempty" jsonschema_description:"The version of runc."`
	CNI        string `json:"cni,omitempty" jsonschema_description:"The version of the reference CNI plugins."`
	Crictl     string `json:"crictl,omitempty" jsonschema_description:"The version of crictl."`
	HAProxy    string `json:"haproxy,omitempty" jsonschema_description:"The version of HAProxy, on nodes that balance across the control planes themselves."`
}

// The supported minors of Kubernetes 1.
const (
	oldestMinor = 31
	newestMinor = 37
)

var (
	versionPattern = regexp.MustCompile(`^[vV]?((0|[1-9]\d*)\.(0|[1-9]\d*)(\.(?:0|[1-9]\d*))?)$`)
	gatePattern    = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
)

func (k *Kubernetes) check(r *report) {
	k.checkVersion(r)
	for gate := range k.FeatureGates {
		if !gatePattern.MatchString(gate) {
			r.rejectKey("kubernetes.featureGates", gate, "%s is not the name of a feature gate, such as ImageVolume", quote(gate))
		}
	}
	k.ExtraArgs.check(r)
	k.checkKubeletHealth(r)
	k.Components.check(r)
	k.API.check(r)
}

func (k *Kubernetes) checkVersion(r *report) {
	const path = "kubernetes.version"
	// A suffix such as +rke2r1 belongs to a distribution, so it cannot be judged without one.
	if k.Version == "" || strings.Contains(k.Version, "+") && !r.valid("kubernetes.distribution") {
		return
	}
	version, release, hasRelease := strings.Cut(strings.ToLower(k.Version), "+")
	parts := versionPattern.FindStringSubmatch(version)
	if parts != nil && hasRelease && k.Distribution != RKE2 && releasePattern.MatchString(release) {
		r.reject(path, "%s is a release of RKE2; set distribution: rke2, or leave out +%s", quote(k.Version), release)
		return
	}
	if parts == nil || hasRelease && (parts[4] == "" || !releasePattern.MatchString(release)) {
		r.reject(path, "%s is not a version; write a release such as 1.37.3 or a minor such as 1.37", quote(k.Version))
		return
	}
	oldest := oldestMinor
	if k.Version = parts[1]; k.Distribution == RKE2 {
		if oldest = oldestRKE2Minor; parts[4] != "" {
			k.Version += "+" + cmp.Or(release, "rke2r1")
		}
	}
	if minor, err := strconv.Atoi(parts[3]); err != nil || parts[2] != "1" || minor < oldest || minor > newestMinor {
		r.reject(path, "Kubernetes %s is not supported; use 1.%d to 1.%d", safe(k.Version), oldest, newestMinor)
	}
}

func (c *Components) check(r *report) {
	for key, version := range map[string]*string{
		"etcd": &c.Etcd, "containerd": &c.Containerd, "runc": &c.Runc, "cni": &c.CNI, "crictl": &c.Crictl, "haproxy": &c.HAProxy,
	} {
		if parts := versionPattern.FindStringSubmatch(*version); parts != nil && parts[4] != "" {
			*version = parts[1]
		} else if *version != "" {
			r.reject(field("kubernetes.components", key), "%s is not a full version; write all three numbers, as in 1.2.3", quote(*version))
		}
	}
}
