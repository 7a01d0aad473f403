package config

import (
	"regexp"
	"slices"
	"strings"
)

// Addon is something to keep installed. It has exactly one of Manifests, Chart and Preset.
type Addon struct {
	Name      string     `json:"name" jsonschema:"required" jsonschema_description:"A DNS label of up to 53 characters, unique in the file."`
	Manifests []Location `json:"manifests,omitempty" jsonschema:"minItems=1" jsonschema_description:"Files, folders, kustomizations, and URLs that end in #sha256=DIGEST."`
	Namespace string     `json:"namespace,omitempty" jsonschema_description:"The namespace of the manifests' objects that name none. default when left out."`
	Chart     *Chart     `json:"chart,omitempty" jsonschema_description:"A Helm chart: path, or else repo, name and version."`
	Preset    string     `json:"preset,omitempty" jsonschema:"enum=metrics-server,enum=cert-manager,enum=kured,enum=ccm,enum=csi,enum=flannel,enum=cilium,enum=calico,enum=gatekeeper" jsonschema_description:"A chart that slipway pins and wires to the cluster. A pod network's overrides what network.cni brings."`
	Version   string     `json:"version,omitempty" jsonschema:"oneof_type=string;number" jsonschema_description:"Another version of the preset's chart."`
	Values    Values     `json:"values,omitempty" jsonschema_description:"Values that override the preset's."`
	After     []string   `json:"after,omitempty" jsonschema_description:"The add-ons that must be healthy first."`
}

// Chart is a Helm chart and its values. It has Path, or else Repo, Name and Version.
type Chart struct {
	Repo        string   `json:"repo,omitempty" jsonschema_description:"The URL of a chart repository, or oci://HOST/PATH."`
	Name        string   `json:"name,omitempty" jsonschema_description:"The chart's name there."`
	Version     string   `json:"version,omitempty" jsonschema:"oneof_type=string;number" jsonschema_description:"The exact version."`
	Path        string   `json:"path,omitempty" jsonschema_description:"A chart's folder or archive on this computer."`
	Release     string   `json:"release,omitempty" jsonschema_description:"The release's name. The add-on's when left out."`
	Namespace   string   `json:"namespace,omitempty" jsonschema_description:"The release's namespace, which is made if need be. default when left out."`
	ValuesFiles []string `json:"valuesFiles,omitempty" jsonschema_description:"Files of values, in which nothing is a secret. Later ones win, and values wins over all."`
	Values      Values   `json:"values,omitempty" jsonschema_description:"The chart's values. {env: NAME} and {file: PATH} are secrets."`
	Login
}

// Location is an absolute path, or a URL followed by #sha256= and the digest of what it serves.
type Location string

const digestMark = "#sha256="

// URL returns the address and the digest, or nothing for a path.
func (l Location) URL() (address, sha256 string) {
	if address, sha256, found := strings.Cut(string(l), digestMark); found && strings.Contains(address, "://") {
		return address, sha256
	}
	return "", ""
}

// The presets that other keys bring.
const (
	PresetCCM        = "ccm"
	PresetCSI        = "csi"
	PresetGatekeeper = "gatekeeper"
)

const maxReleaseName = 53

var (
	digestPattern       = regexp.MustCompile(`^[0-9a-f]{64}$`)
	chartVersionPattern = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)
	chartNamePattern    = regexp.MustCompile(`^\w[\w.-]*$`)
)

// ownAddons are the names that slipway uses itself.
func ownAddons() []string {
	return []string{"access", "coredns", "kube-proxy", "gitops", "gitops-sync", "policy-library"}
}

// HasPreset reports whether an add-on has that preset.
func (c *Cluster) HasPreset(preset string) bool {
	return slices.ContainsFunc(c.Addons, func(a Addon) bool { return a.Preset == preset })
}

// fillAddons appends those that other keys bring, unless the file lists them to override something.
func (c *Cluster) fillAddons() {
	bring := func(name, preset string) {
		if !c.HasPreset(preset) {
			c.Addons = append(c.Addons, Addon{Name: name, Preset: preset})
		}
	}
	if c.Network.FromPreset() && !c.bundles(c.Network.CNI) {
		bring(c.Network.CNI, c.Network.CNI)
	}
	cloud := c.Provider.cloudSettings()
	if c.HasPreset(PresetCSI) && cloud != nil && cloud.traits().csiNeedsCCM {
		bring(PresetCCM, PresetCCM)
	}
	if c.GitOps != nil && c.GitOps.Policy.Enabled {
		bring("policy", PresetGatekeeper)
	}
}

func (c *Cluster) checkAddons(r *report, dir string) {
	c.fillAddons()
	for i := range c.Addons {
		a, path := &c.Addons[i], item("addons", i)
		switch first := slices.IndexFunc(c.Addons, func(other Addon) bool { return other.Name == a.Name }); {
		case !isDNSLabel(a.Name) || len(a.Name) > maxReleaseName:
			r.reject(field(path, "name"), "%s is not a name; use up to %d lower-case letters, digits and inner hyphens", quote(a.Name), maxReleaseName)
		case slices.Contains(ownAddons(), a.Name):
			r.reject(field(path, "name"), "slipway has an add-on of its own called %s; choose another name", a.Name)
		case first < i && !r.given(path):
			r.reject(field(item("addons", first), "name"), "%s is the name of the %s preset, which another key brings; choose another name", a.Name, a.Preset)
		case first < i:
			r.reject(field(path, "name"), "%s is also the name of %s; rename one", a.Name, item("addons", first))
		}
		if r.given(path) {
			a.check(r, path, dir)
			c.checkPreset(r, i)
		}
	}
	c.checkAddonOrder(r)
}

func (a *Addon) check(r *report, path, dir string) {
	kinds := slices.DeleteFunc([]string{"manifests", "chart", "preset"}, func(key string) bool { return !r.given(field(path, key)) })
	if len(kinds) != 1 {
		if r.valid(path) {
			r.reject(path, "give exactly one of manifests, chart and preset")
		}
		return
	}
	for key, kind := range map[string]string{"namespace": "manifests", "version": "preset", "values": "preset"} {
		if at := field(path, key); r.given(at) && kinds[0] == "chart" {
			r.reject(at, "put it inside chart")
		} else if r.given(at) && kinds[0] != kind {
			r.reject(at, "this goes only with %s; remove it", kind)
		}
	}
	for i := range a.Manifests {
		a.Manifests[i].check(r, item(field(path, "manifests"), i), dir)
	}
	if a.Manifests != nil {
		checkNamespace(r, field(path, "namespace"), &a.Namespace)
	}
	if a.Version != "" {
		checkChartVersion(r, field(path, "version"), a.Version)
	}
	if a.Chart != nil {
		a.Chart.check(r, field(path, "chart"), dir, a.Name)
	}
}

func (l *Location) check(r *report, path, dir string) {
	text := string(*l)
	if !strings.Contains(text, "://") {
		if text == "" {
			r.reject(path, "must be a path or a URL")
		}
		*l = Location(resolvePath(r, path, text, dir))
		return
	}
	address, digest, _ := strings.Cut(text, digestMark)
	plain, _, _ := strings.Cut(address, "?")
	checkURL(r, path, plain, "nowhere: download the file yourself, and name its path")
	if digest = strings.ToLower(digest); !digestPattern.MatchString(digest) {
		r.reject(path, "a URL must end in %s and the 64 digits that sha256sum prints for it", digestMark)
	}
	*l = Location(address + digestMark + digest)
}

func checkNamespace(r *report, path string, namespace *string) {
	if fill(namespace, "default"); !isDNSLabel(*namespace) {
		r.reject(path, "%s %s", quote(*namespace), notDNSLabel)
	}
}

func checkChartVersion(r *report, path, version string) {
	if !chartVersionPattern.MatchString(version) {
		r.reject(path, "%s is not one exact version; write all three numbers, as in 1.2.3", quote(version))
	}
}

func (c *Chart) check(r *report, path, dir, addon string) {
	checkNamespace(r, field(path, "namespace"), &c.Namespace)
	if c.Release != "" && (!isDNSLabel(c.Release) || len(c.Release) > maxReleaseName) {
		r.reject(field(path, "release"), "%s is not a name; use up to %d lower-case letters, digits and inner hyphens", quote(c.Release), maxReleaseName)
	}
	fill(&c.Release, addon)
	for i, file := range c.ValuesFiles {
		c.ValuesFiles[i] = resolvePath(r, item(field(path, "valuesFiles"), i), file, dir)
	}
	c.Login.check(r, path)
	switch {
	case !r.valid(path):
	case c.Path != "" && c.Repo+c.Name+c.Version != "":
		r.reject(path, "give path alone, or else repo, name and version")
	case c.Path != "":
		c.Path = resolvePath(r, field(path, "path"), c.Path, dir)
	case c.Repo == "" || c.Name == "" || c.Version == "":
		r.reject(path, "give repo, name and version, or else path")
	default:
		c.Repo = strings.TrimRight(c.Repo, "/")
		checkURL(r, field(path, "repo"), strings.Replace(c.Repo, "oci://", "https://", 1), "beside it")
		checkChartVersion(r, field(path, "version"), c.Version)
		if !chartNamePattern.MatchString(c.Name) {
			r.reject(field(path, "name"), "%s is not a chart's name; leave out the repository's", quote(c.Name))
		}
	}
}

func (c *Cluster) checkPreset(r *report, i int) {
	preset, path := c.Addons[i].Preset, field(item("addons", i), "preset")
	switch first := slices.IndexFunc(c.Addons, func(other Addon) bool { return other.Preset == preset }); {
	case preset == "" || !r.valid("provider", "network.cni"):
	case first < i:
		r.reject(path, "%s already has the %s preset; keep one", item("addons", first), preset)
	case (preset == PresetCCM || preset == PresetCSI) && c.Provider.Cloud() == nil:
		r.reject(path, "%s needs the provider %s; on another, install the chart yourself", preset, listClouds("or"))
	case (Network{CNI: preset}).FromPreset() && preset != c.Network.CNI:
		r.reject(path, "this overrides the pod network's values, so it needs network.cni: %s", preset)
	}
}

func (c *Cluster) checkAddonOrder(r *report) {
	after := map[string][]string{}
	for _, a := range c.Addons {
		after[a.Name] = a.After
	}
	for i, a := range c.Addons {
		for n, name := range a.After {
			path := item(field(item("addons", i), "after"), n)
			if _, exists := after[name]; !exists && r.valid("addons") {
				r.note(path, "there is no add-on called %s", quote(name))
			} else if leadsTo(after, name, a.Name, map[string]bool{}) {
				r.note(path, "%s would have to wait for itself, through %s; remove one after", a.Name, name)
			}
		}
	}
}

func leadsTo(after map[string][]string, from, to string, visited map[string]bool) bool {
	if from == to || visited[from] {
		return from == to
	}
	visited[from] = true
	return slices.ContainsFunc(after[from], func(next string) bool { return leadsTo(after, next, to, visited) })
}
