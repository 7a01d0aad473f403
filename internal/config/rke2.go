package config

import (
	"regexp"
	"strings"
)

// RKE2 is the distribution whose own limits this file checks.
const RKE2 = "rke2"

// oldestRKE2Minor is the first that reads a kubelet's settings from a folder, and watches that of images.
const oldestRKE2Minor = 32

var (
	releasePattern = regexp.MustCompile(`^rke2r[1-9]\d*$`)
	bundledPattern = regexp.MustCompile(`^rke2-[a-z0-9]+(-[a-z0-9]+)*$`)
)

// Bundled is one of the charts that a distribution installs by itself.
type Bundled struct {
	Disabled bool   `json:"disabled,omitempty" jsonschema_description:"Leave it out, and uninstall it if it is there."`
	Values   Values `json:"values,omitempty" jsonschema_description:"Values that override the chart's. None may be a secret."`
}

// bundles reports whether the distribution installs the preset's chart by itself.
func (c *Cluster) bundles(preset string) bool {
	return c.Kubernetes.Distribution == RKE2 && (preset == c.Network.CNI || preset == "metrics-server") && !c.Kubernetes.Bundled["rke2-"+preset].Disabled
}

func (c *Cluster) checkDistribution(r *report) {
	k := c.Kubernetes
	switch {
	case !r.valid("kubernetes.distribution"):
		return
	case k.Distribution != RKE2:
		if c.Network.CNI == "canal" {
			r.reject("network.cni", "only RKE2 brings canal; set kubernetes.distribution: rke2, or use flannel or calico")
		}
		if r.given("kubernetes.bundled") {
			r.reject("kubernetes.bundled", "only RKE2 brings charts of its own; use addons")
		}
		if r.given("kubernetes.ingress") {
			r.reject("kubernetes.ingress", "only RKE2 brings an ingress controller; use addons")
		}
		return
	}
	if k.Bundled["rke2-"+k.Ingress].Disabled {
		r.reject("kubernetes.ingress", "kubernetes.bundled disables this controller's chart; remove that entry, or choose none")
	}
	if c.Network.CNI == CNIBuiltin {
		r.reject("network.cni", "RKE2 brings its own pod network; use canal, cilium, calico, flannel or none")
	}
	if r.given("kubernetes.components") {
		r.reject("kubernetes.components", "an RKE2 release fixes these versions; remove this key")
	}
	if k.API.Port != 6443 {
		r.reject("kubernetes.api.port", "RKE2 serves the API only on 6443; for another port, put a load balancer in front and name it in endpoint")
	}
	for name, chart := range k.Bundled {
		path := field("kubernetes.bundled", name)
		switch {
		case !bundledPattern.MatchString(name):
			r.rejectKey("kubernetes.bundled", name, "%s is not the name of a chart of RKE2's, such as rke2-coredns", quote(name))
		case chart.Disabled && name == "rke2-"+c.Network.CNI:
			r.reject(field(path, "disabled"), "this is the pod network; to bring your own, set network.cni: none")
		case chart.Disabled && chart.Values != nil:
			r.reject(path, "give only one of disabled: true and values")
		}
		refuseSecrets(r, chart.Values.secrets(field(path, "values")))
	}
	for i, a := range c.Addons {
		path := item("addons", i)
		if strings.HasPrefix(a.Name, "rke2-") {
			r.reject(field(path, "name"), "names that start with rke2- are those of RKE2's charts; choose another")
		}
		if !c.bundles(a.Preset) {
			continue
		}
		if a.Version != "" {
			r.reject(field(path, "version"), "RKE2 brings this chart, so its release fixes the version; remove this")
		}
		refuseSecrets(r, a.Values.secrets(field(path, "values")))
	}
}

func refuseSecrets(r *report, secrets []secretAt) {
	for _, secret := range secrets {
		r.reject(secret.path, "RKE2 takes its charts' values from an object that is no Secret; have the chart read one instead")
	}
}
