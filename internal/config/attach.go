package config

import (
	"regexp"
	"strings"
)

// Kubeconfig attaches to a cluster that a kubeconfig leads to.
type Kubeconfig struct {
	Path    string `json:"path,omitempty" jsonschema_description:"The kubeconfig. By default, kubectl's."`
	Context string `json:"context,omitempty" jsonschema_description:"The context in it. By default, the current one."`
}

// GKE attaches to a cluster on Google Kubernetes Engine.
type GKE struct {
	Project     string `json:"project" jsonschema:"required" jsonschema_description:"The project's ID."`
	Location    string `json:"location" jsonschema:"required" jsonschema_description:"The cluster's region or zone."`
	Cluster     string `json:"cluster" jsonschema:"required" jsonschema_description:"The cluster's name."`
	DNSEndpoint bool   `json:"dnsEndpoint,omitempty" jsonschema_description:"Use the DNS endpoint, even where the cluster has an IP one."`
	Endpoint    string `json:"endpoint,omitempty" jsonschema_description:"Your own address for the API, as host or host:port."`
}

// Attaches reports whether the cluster is one that slipway did not make, and gives only add-ons.
func (p Provider) Attaches() bool { return p.Kubeconfig != nil || p.GKE != nil }

// A project in a domain is written example.com:name.
var gkeWordPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)

// machineSections are the top-level keys that only a cluster with machines takes.
func machineSections() []string {
	return []string{"kubernetes", "network", "pki", "pools", "registries", "proxy", "updates", "snapshots"}
}

func (c *Cluster) checkAttach(r *report, dir string) {
	for _, key := range machineSections() {
		if r.given(key) {
			r.reject(key, "slipway does not manage the machines of a %s cluster; remove this key", c.Provider.Name())
		}
	}
	c.Pools = nil
	if k := c.Provider.Kubeconfig; k != nil {
		if k.Path != "" {
			k.Path = resolvePath(r, "provider.kubeconfig.path", k.Path, dir)
		}
		return
	}
	g := c.Provider.GKE
	for key, word := range map[string]*string{"project": &g.Project, "location": &g.Location, "cluster": &g.Cluster} {
		if *word = strings.ToLower(*word); !gkeWordPattern.MatchString(*word) {
			r.reject(field("provider.gke", key), "%s is not a name that Google Cloud could have", quote(*word))
		}
	}
	if g.Endpoint == "" {
		return
	}
	if g.DNSEndpoint {
		r.reject("provider.gke.dnsEndpoint", "give only one of endpoint and dnsEndpoint")
	}
	checkEndpoint(r, "provider.gke.endpoint", &g.Endpoint)
}
