package cluster

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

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
}

type pendingCertificate struct {
	request pki.Request
	reason  string
}

func certificateKey(n *distro.Node, name string) string { return n.Name + "/" + name }

func (c *Cluster) newDraft(layout *infra.Layout, versions artifact.Versions) *draft {
	r, now := c.ledger.read(), c.options.Now()
	d := &draft{pending: map[string]pendingCertificate{}, Cluster: distro.Cluster{
		Config: c.config, UID: r.UID, Versions: versions, Secrets: r.Secrets, Value: c.value,
		APINames: c.apiNames(layout.Balancer), Offline: c.source.HoldsImages(),
	}}
	unknown := pki.Pair{Cert: plan.Unknown, Key: plan.Unknown}
	if !c.exists {
		d.UID = plan.Unknown
	}
	if r.Secrets == nil {
		d.Secrets = &pki.Secrets{
			Cluster: unknown, Etcd: unknown, FrontProxy: unknown,
			ServiceAccountKey: plan.Unknown, ServiceAccountPublic: plan.Unknown, EncryptionKey: plan.Unknown,
		}
	}
	d.Leaf = func(n *distro.Node, name string, request pki.Request) pki.Pair {
		have, reason := r.Certificates[certificateKey(n, name)], "missing"
		if r.Secrets != nil {
			reason = r.Secrets.Stale(have, request, c.config.PKI, now)
		}
		if reason == "" {
			return have
		}
		d.pending[certificateKey(n, name)] = pendingCertificate{request, reason}
		return unknown
	}
	for _, n := range layout.Nodes {
		machine := layout.Machines[n.Name]
		d.Nodes = append(d.Nodes, &distro.Node{
			Node: n, Address: machine.Address, PrivateAddress: machine.PrivateAddress,
			PodRange: r.Nodes[n.Name].PodRange, Facts: machine.Expected,
		})
	}
	d.Endpoint = c.nodesEndpoint(layout.Balancer, d.APIServers())
	if c.config.Network.CNI == config.CNIBuiltin {
		assignPodRanges(d.PodNodes(), c.config.Network.Pods, r.Nodes)
	}
	return d
}

// final is the draft with its unknowns filled in from the record.
func (d *draft) final(r *record) *distro.Cluster {
	final := d.Cluster
	final.UID, final.Secrets = r.UID, r.Secrets
	final.Leaf = func(n *distro.Node, name string, _ pki.Request) pki.Pair {
		return r.Certificates[certificateKey(n, name)]
	}
	return &final
}

func (c *Cluster) apiNames(balancer infra.Balancer) []string {
	names := slices.Clone(c.config.Kubernetes.API.Names)
	if endpoint, _ := c.config.Kubernetes.API.EndpointHostPort(); endpoint != "" {
		names = append(names, endpoint)
	}
	for _, hostPort := range []string{balancer.Inside, balancer.Outside} {
		if name, _, err := net.SplitHostPort(hostPort); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// assignPodRanges gives each node that has none the first /24 that no node has ever been recorded with.
func assignPodRanges(nodes []*distro.Node, pods netip.Prefix, recorded map[string]nodeRecord) {
	taken := map[netip.Prefix]bool{}
	for _, n := range recorded {
		taken[n.PodRange] = true
	}
	next := binary.BigEndian.Uint32(pods.Addr().AsSlice())
	for _, n := range nodes {
		for ; !n.PodRange.IsValid(); next += 256 {
			address, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, next))
			if candidate := netip.PrefixFrom(address, 24); !taken[candidate] {
				n.PodRange = candidate
			}
		}
	}
}
