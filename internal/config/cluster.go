// Package config reads and checks the cluster file.
//
// The types are the one description of the file. A JSON Schema is generated from them, the YAML is
// walked against that schema, and what survives is decoded, given its defaults and checked as a whole.
package config

import "net/netip"

// Cluster is a checked cluster file with its defaults filled in.
type Cluster struct {
	APIVersion string     `json:"apiVersion" jsonschema:"required,enum=slipway/v1" jsonschema_description:"The version of this file's format."`
	Name       string     `json:"name" jsonschema:"required" jsonschema_description:"The cluster's name, a DNS label: up to 63 lower-case letters, digits and inner hyphens."`
	Provider   Provider   `json:"provider" jsonschema:"required" jsonschema_description:"Where the machines come from: exactly one provider."`
	Kubernetes Kubernetes `json:"kubernetes,omitzero" jsonschema_description:"The distribution, its version and the settings of its components."`
	Network    Network    `json:"network,omitzero" jsonschema_description:"Address ranges and the pod network."`
	PKI        PKI        `json:"pki,omitzero" jsonschema_description:"The certificates that slipway issues."`
	Pools      []Pool     `json:"pools,omitempty" jsonschema_description:"Groups of like nodes. Without any, the cluster is one node with every role."`
	Registries []Registry `json:"registries,omitempty" jsonschema_description:"Mirrors and credentials for image registries."`
	Proxy      *Proxy     `json:"proxy,omitempty" jsonschema_description:"An HTTP proxy through which nodes pull images."`
	Artifacts  *Artifacts `json:"artifacts,omitempty" jsonschema_description:"A mirror for slipway's own downloads."`
	Addons     []Addon    `json:"addons,omitempty" jsonschema_description:"Manifests, Helm charts and presets to keep installed."`
	GitOps     *GitOps    `json:"gitops,omitempty" jsonschema_description:"Controllers that follow a Git repository, and policy."`
	Updates    Updates    `json:"updates,omitzero" jsonschema_description:"How nodes are taken out of service."`
	Snapshots  Snapshots  `json:"snapshots,omitzero" jsonschema_description:"Scheduled snapshots of etcd, kept on its nodes. They are on unless this turns them off."`
	State      State      `json:"state,omitzero" jsonschema_description:"Where the encrypted record of the cluster is kept, and who can read it."`

	// Text is the file as Load read it from Origin, for backups and rehearsals.
	Text   []byte `json:"-"`
	Origin Source `json:"-"`
}

// Provider has exactly one field set. Each is a pointer to a struct, and that of a cloud implements cloudSettings.
type Provider struct {
	Local      *Local      `json:"local,omitempty" jsonschema_description:"Machines that are containers on this computer."`
	SSH        *SSH        `json:"ssh,omitempty" jsonschema_description:"Machines that already exist, reached over SSH."`
	Hetzner    *Hetzner    `json:"hetzner,omitempty" jsonschema_description:"Servers on Hetzner Cloud."`
	Linode     *Linode     `json:"linode,omitempty" jsonschema_description:"Instances on Linode."`
	AWS        *AWS        `json:"aws,omitempty" jsonschema_description:"Instances on AWS."`
	GKE        *GKE        `json:"gke,omitempty" jsonschema_description:"A GKE cluster that exists already, for add-ons and GitOps."`
	Kubeconfig *Kubeconfig `json:"kubeconfig,omitempty" jsonschema_description:"Any cluster that exists already, for add-ons and GitOps."`
}

// Local makes machines from containers on this computer.
type Local struct {
	Engine       string       `json:"engine,omitempty" jsonschema:"enum=docker,enum=podman" jsonschema_description:"The container engine. Detected when left out."`
	Subnet       netip.Prefix `json:"subnet,omitzero" jsonschema_description:"The machines' IPv4 network, /24 or larger. Chosen when left out."`
	PublishPorts bool         `json:"publishPorts,omitempty" jsonschema:"default=false" jsonschema_description:"Reach the machines through ports published on loopback. Automatic on macOS, Windows and Docker Desktop."`
	Isolated     bool         `json:"isolated,omitempty" jsonschema:"default=false" jsonschema_description:"Let the machines connect only to each other. All images must then come from a bundle."`
}

func (c *Cluster) check(r *report, src Source) {
	c.checkName(r, src.Workspace)
	c.Kubernetes.check(r)
	c.Network.check(r)
	c.PKI.check(r, src.Dir)
	c.Updates.check(r)
	c.Snapshots.check(r)
	c.State.check(r, src.Dir)
	c.checkGitOps(r, src.Dir)
	c.checkAddons(r, src.Dir)
	c.checkDistribution(r)
	c.checkSite(r, src.Dir)
	c.checkHosts(r, src.Dir)
	c.checkPools(r)
	c.checkPodRoom(r)
	c.checkProvider(r, src.Dir)
}

func (c *Cluster) checkName(r *report, workspace string) {
	if !isDNSLabel(c.Name) {
		r.reject("name", "%s %s", quote(c.Name), notDNSLabel)
		return
	}
	if workspace == "" {
		return
	}
	c.Name += "-" + workspace
	if len(c.Name) > maxDNSLabel {
		r.reject("name", "with the workspace it is %s, which is over %d characters; shorten one of them", quote(c.Name), maxDNSLabel)
	}
}
