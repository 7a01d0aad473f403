package model

import (
	"cmp"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// Draft describes the cluster to its distribution before anything has run.
// What does not exist yet reads plan.Unknown, so every file that depends on it shows as a change.
type Draft struct {
	distro.Cluster

	distribution distro.Distribution
	stage        Stage
	// state is the state with the stage's patch applied.
	state *record.State
	now   time.Time
	// promised holds the certificates that earlier stages will have issued.
	promised map[string]PendingCertificate
}

// NewDraft returns the draft of a first stage. A node whose machine has not been read gets the facts that the layout expects.
func NewDraft(spec *Spec, inv *Inventory, stage Stage) *Draft {
	d := newDraft(spec, inv, stage, inv.State, nil)
	assignInitialClusters(d.With(config.Etcd), d.state, spec.Distro.Etcd().JoinsItself())
	d.describeMovedMembers(inv)
	return d
}

// newDraft returns the draft of any stage. A node that the earlier stage also had keeps its description from there.
func newDraft(spec *Spec, inv *Inventory, stage Stage, before *record.State, earlier []*distro.Node) *Draft {
	st, layout := stage.Patched(before), stage.Layout
	d := &Draft{distribution: spec.Distro, stage: stage, state: st, now: inv.Now}
	d.Cluster = distro.Cluster{
		Traits: spec.Traits, Config: spec.Config, Value: spec.Value, Offline: spec.Offline, AddonImages: spec.AddonImages,
		UID: st.UID, Secrets: cmp.Or(st.Secrets, unknownSecrets()), Versions: stage.Versions,
		APINames: spec.apiNames(layout), HasFirewall: layout.HasFirewall, Ingress: spec.Ingress(st, stage.Versions, inv.Charts),
	}
	if inv.New {
		d.UID = plan.Unknown
	}
	d.Certificate = func(n *distro.Node, name string, request pki.Request) pki.Pair {
		pair, _ := d.certificate(record.CertificateKey(n.Name, name), request)
		return pair
	}
	for _, n := range layout.Nodes {
		d.Nodes = append(d.Nodes, d.describe(n, earlier))
	}
	d.Endpoint = spec.nodesEndpoint(layout, d.APIServers())
	if spec.Config.Network.CNI == config.CNIBuiltin {
		assignPodRanges(d.PodNodes(), spec.Config.Network.Pods, st)
	}
	return d
}

func (d *Draft) describe(n config.Node, earlier []*distro.Node) *distro.Node {
	if i := slices.IndexFunc(earlier, func(other *distro.Node) bool { return other.Name == n.Name }); i >= 0 {
		described := *earlier[i]
		// The first stage has given etcd the new address.
		described.FormerPeerAddress = ""
		return &described
	}
	machine := d.stage.Layout.Machines[n.Name]
	return &distro.Node{
		Node: n, Address: machine.Address, PrivateAddress: machine.PrivateAddress, PodRange: d.state.Nodes[n.Name].PodRange,
		Facts: *cmp.Or(machine.Facts, &machine.Expected), KubeletOnEveryNode: d.KubeletOnEveryNode,
	}
}

func unknownSecrets() *pki.Secrets {
	unknown := pki.Pair{Cert: plan.Unknown, Key: plan.Unknown}
	return &pki.Secrets{
		Cluster: unknown, Etcd: unknown, FrontProxy: unknown,
		ServiceAccountKey: plan.Unknown, ServiceAccountPublic: plan.Unknown, EncryptionKey: plan.Unknown,
		ServerToken: plan.Unknown, AgentToken: plan.Unknown,
	}
}

// Render returns what the node runs, and the certificates that must be issued for that, by their keys in the state.
func (d *Draft) Render(n *distro.Node) ([]node.Service, map[string]PendingCertificate, error) {
	pending := map[string]PendingCertificate{}
	cluster := d.Cluster
	cluster.Certificate = func(n *distro.Node, name string, request pki.Request) pki.Pair {
		key := record.CertificateKey(n.Name, name)
		pair, toIssue := d.certificate(key, request)
		if toIssue != nil {
			pending[key] = *toIssue
		}
		return pair
	}
	services, err := d.distribution.Services(&cluster, n)
	return services, pending, err
}

// Final returns the draft with its unknowns filled in: from the state, and from the facts of the machines that a run has read.
func (d *Draft) Final(st *record.State, facts map[string]hostinfo.Facts) *distro.Cluster {
	final := d.Cluster
	final.UID = st.UID
	final.Secrets = st.Secrets
	final.APINames = d.WithPublicAddresses(d.APINames, st)
	final.Certificate = func(n *distro.Node, name string, _ pki.Request) pki.Pair {
		return st.Certificates[record.CertificateKey(n.Name, name)]
	}
	final.Nodes = nil
	for _, n := range d.Nodes {
		if read, found := facts[n.Name]; found {
			n = new(*n)
			n.Facts = read
		}
		final.Nodes = append(final.Nodes, n)
	}
	return &final
}

// AwaitsPublicAddresses reports whether some of the API's names are unknown until the cloud has made its machines.
func (d *Draft) AwaitsPublicAddresses() bool { return slices.Contains(d.APINames, plan.Unknown) }

// WithPublicAddresses replaces plan.Unknown among the names with the addresses that the cloud has since given
// to the load balancer and the control planes.
func (d *Draft) WithPublicAddresses(names []string, st *record.State) []string {
	if !slices.Contains(names, plan.Unknown) {
		return names
	}
	names = append(slices.Clone(names), st.Infra.Balancer.Host())
	for _, n := range d.With(config.ControlPlane) {
		names = append(names, st.Infra.Machines[n.Name].Address)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == plan.Unknown || name == "" })
}

// NodeIn returns the cluster's node of that name, or nil.
func NodeIn(cluster *distro.Cluster, name string) *distro.Node {
	i := slices.IndexFunc(cluster.Nodes, func(n *distro.Node) bool { return n.Name == name })
	if i < 0 {
		return nil
	}
	return cluster.Nodes[i]
}
