package cluster

import (
	"cmp"
	"net"
	"slices"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// draft describes the cluster to its distribution before anything has run. What does not exist yet
// reads plan.Unknown, so every file that depends on it shows as a change.
type draft struct {
	distro.Cluster
	// pending holds the certificates that must be issued, by their key in the record.
	pending map[string]pendingCertificate
	// promised holds those that this stage or an earlier one will have issued.
	promised map[string]promise
	// renewal is a reason to issue even those certificates that are sound.
	renewal string
	now     time.Time
}

// promise stands in for a certificate. The text differs each time that it is issued, so its files show as changed.
type promise struct{ terms, text string }

type pendingCertificate struct {
	request pki.Request
	reason  string
}

func certificateKey(n *distro.Node, name string) string { return n.Name + "/" + name }

func (c *Cluster) newDraft(layout *infra.Layout, versions artifact.Versions) *draft {
	return c.draftOf(c.ledger.read(), layout, versions, nil)
}

// draftOf shares its nodes with the previous stage's draft, if any, so that facts learnt in the run reach every stage.
func (c *Cluster) draftOf(r *record, layout *infra.Layout, versions artifact.Versions, previous *draft) *draft {
	now := c.options.Now()
	if previous == nil {
		previous = &draft{}
	}
	d := &draft{now: now, pending: map[string]pendingCertificate{}, promised: writable(previous.promised), Cluster: distro.Cluster{
		Traits: c.traits, Config: c.config, UID: r.UID, Versions: versions, Secrets: r.Secrets, Value: c.value,
		APINames: c.apiNames(layout), HasFirewall: layout.HasFirewall, Offline: c.source.HoldsImages(), AddonImages: c.addonImages(),
		Ingress: c.ingress(r, versions),
	}}
	unknown := pki.Pair{Cert: plan.Unknown, Key: plan.Unknown}
	if !c.exists {
		d.UID = plan.Unknown
	}
	if r.Secrets == nil {
		d.Secrets = &pki.Secrets{
			Cluster: unknown, Etcd: unknown, FrontProxy: unknown,
			ServiceAccountKey: plan.Unknown, ServiceAccountPublic: plan.Unknown, EncryptionKey: plan.Unknown,
			ServerToken: plan.Unknown, AgentToken: plan.Unknown,
		}
	}
	d.Certificate = func(n *distro.Node, name string, request pki.Request) pki.Pair {
		key := certificateKey(n, name)
		have, reason := r.Certificates[key], "missing"
		if r.Secrets != nil {
			reason = cmp.Or(r.Secrets.Stale(have, request, c.config.PKI, now), d.renewal)
		}
		earlier, promised := previous.promised[key]
		terms := request.String() + d.Secrets.CA(request.Signer).Cert
		switch {
		case promised && earlier.terms == terms:
			return pki.Pair{Cert: earlier.text, Key: earlier.text}
		case promised:
			reason = cmp.Or(reason, "names changed")
		case reason == "":
			return have
		}
		text := earlier.text + plan.Unknown
		d.pending[key], d.promised[key] = pendingCertificate{request, reason}, promise{terms, text}
		return pki.Pair{Cert: text, Key: text}
	}
	for _, n := range layout.Nodes {
		if i := slices.IndexFunc(previous.Nodes, func(earlier *distro.Node) bool { return earlier.Name == n.Name }); i >= 0 {
			d.Nodes = append(d.Nodes, previous.Nodes[i])
			continue
		}
		machine := layout.Machines[n.Name]
		d.Nodes = append(d.Nodes, &distro.Node{
			Node: n, Address: machine.Address, PrivateAddress: machine.PrivateAddress,
			PodRange: r.Nodes[n.Name].PodRange, Facts: machine.Expected, KubeletOnEveryNode: c.traits.KubeletOnEveryNode,
		})
	}
	if len(previous.Nodes) == 0 {
		assignFoundings(d.With(config.Etcd), r, c.distro.Etcd().JoinsItself())
	}
	d.Endpoint = c.nodesEndpoint(layout, d.APIServers())
	if c.config.Network.CNI == config.CNIBuiltin {
		assignPodRanges(d.PodNodes(), c.config.Network.Pods, r.Nodes)
	}
	return d
}

// final is the draft with its unknowns filled in from the record.
func (d *draft) final(r *record) *distro.Cluster {
	final := d.Cluster
	final.UID, final.Secrets, final.APINames = r.UID, r.Secrets, d.withPublicAddresses(d.APINames, r)
	final.Certificate = func(n *distro.Node, name string, _ pki.Request) pki.Pair {
		return r.Certificates[certificateKey(n, name)]
	}
	return &final
}

// withPublicAddresses fills in the API's names that were unknown until the cloud had made its machines.
func (d *draft) withPublicAddresses(names []string, r *record) []string {
	if !slices.Contains(names, plan.Unknown) {
		return names
	}
	names = append(slices.Clone(names), r.Infra.Balancer.Host())
	for _, n := range d.With(config.ControlPlane) {
		names = append(names, r.Infra.Machines[n.Name].Address)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == plan.Unknown || name == "" })
}

func (c *Cluster) apiNames(layout *infra.Layout) []string {
	names := slices.Clone(c.config.Kubernetes.API.Names)
	if endpoint, _ := c.config.Kubernetes.API.EndpointHostPort(); endpoint != "" {
		names = append(names, endpoint)
	}
	for _, hostPort := range []string{layout.Balancer.Inside, layout.Balancer.Outside} {
		if name, _, err := net.SplitHostPort(hostPort); err == nil {
			names = append(names, name)
		}
	}
	for _, n := range layout.Nodes {
		if public := layout.Machines[n.Name].PublicAddress; public != "" && n.Has(config.ControlPlane) {
			names = append(names, public)
		}
	}
	return names
}
