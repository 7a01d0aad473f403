// Package distrotest gives a distribution's tests a cluster to render.
package distrotest

import (
	"fmt"
	"maps"
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/pki"
)

// Describe makes a cluster of ordinary servers. In place of PEM, each key and certificate says what it is.
func Describe(t *testing.T, file string) *distro.Cluster {
	cfg, err := config.Parse([]byte("apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n"+file), config.Source{Name: "test"})
	assert.NilError(t, err)
	ca := func(name string) pki.Pair {
		return pki.Pair{Cert: name + " CA\n", Key: "SECRET of the " + name + " CA\n"}
	}
	c := &distro.Cluster{
		Config: cfg, UID: "uid", Versions: artifact.Defaults(artifact.Versions{Kubernetes: cfg.Kubernetes.Version}),
		Endpoint: "192.0.2.2:6443", APINames: []string{"192.0.2.2", "api.example.com"},
		Secrets: &pki.Secrets{
			Cluster: ca("cluster"), Etcd: ca("etcd"), FrontProxy: ca("front-proxy"),
			ServiceAccountKey: "SECRET of service accounts\n", ServiceAccountPublic: "public key\n", EncryptionKey: "SECRET of etcd",
			ServerToken: "SECRET-of-servers", AgentToken: "agents-password",
		},
		Certificate: func(_ *distro.Node, _ string, r pki.Request) pki.Pair {
			return pki.Pair{Cert: fmt.Sprintf("%s; by %s, server=%t client=%t\n", r, r.Signer, r.Server, r.Client), Key: "leaf key\n"}
		},
	}
	for i, n := range cfg.Nodes() {
		private := fmt.Sprintf("192.0.2.%d", 11+i)
		c.Nodes = append(c.Nodes, &distro.Node{
			Node: n, Address: fmt.Sprintf("198.51.100.%d", 11+i), PrivateAddress: private, Facts: hostinfo.Typical("amd64", private),
			PodRange: netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i)),
		})
	}
	initial := distro.InitialCluster{Members: map[string]string{}}
	for _, n := range c.With(config.Etcd) {
		initial.Members[n.Name] = n.PrivateAddress
		n.Etcd = initial
	}
	return c
}

// DescribeFor is Describe with the distribution's traits, releases and way of starting etcd.
func DescribeFor(t *testing.T, d distro.Distribution, file string) *distro.Cluster {
	c := Describe(t, file)
	c.Traits = d.Traits()
	c.Versions = c.Edition.Defaults(artifact.Versions{Kubernetes: c.Config.Kubernetes.Version})
	c.Ingress = d.Charts().ChooseIngress(c.Config, c.Versions.Kubernetes, distro.IngressHistory{})
	for _, n := range c.Nodes {
		n.KubeletOnEveryNode = c.KubeletOnEveryNode
	}
	if d.Etcd().JoinsItself() {
		members := map[string]string{}
		for i, n := range c.With(config.Etcd) {
			members[n.Name] = n.PrivateAddress
			n.Etcd = distro.InitialCluster{Members: maps.Clone(members), Joins: i > 0}
		}
	}
	return c
}
