package plain_test

import (
	"fmt"
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/plain"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/pki"
)

const stacked = "pools: [{name: cp, roles: [control-plane, etcd], count: 3}, {name: work, roles: [worker], count: 2}]\n"

// describe makes a cluster of ordinary servers. In place of PEM, each key and certificate says what it is.
func describe(t *testing.T, file string) *distro.Cluster {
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
		},
		Leaf: func(_ *distro.Node, _ string, r pki.Request) pki.Pair {
			return pki.Pair{Cert: fmt.Sprintf("%s; by %s, server=%t client=%t\n", r, r.Signer, r.Server, r.Client), Key: "leaf key\n"}
		},
	}
	for i, n := range cfg.Nodes() {
		private := fmt.Sprintf("192.0.2.%d", 11+i)
		c.Nodes = append(c.Nodes, &distro.Node{
			Node: n, Address: fmt.Sprintf("198.51.100.%d", 11+i), PrivateAddress: private, Facts: host.Typical("amd64", private),
			PodRange: netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i)),
		})
	}
	founding := distro.Founding{Members: map[string]string{}}
	for _, n := range c.With(config.Etcd) {
		founding.Members[n.Name], n.Etcd = n.PrivateAddress, founding
	}
	return c
}

func servicesOf(t *testing.T, c *distro.Cluster, n *distro.Node) []node.Service {
	services, err := plain.Distribution{}.Services(c, n)
	assert.NilError(t, err)
	return services
}

// filesOf also demands that services which share a file agree on it, or each would undo the other's for ever.
func filesOf(t *testing.T, c *distro.Cluster, n *distro.Node) map[string]node.File {
	files := map[string]node.File{}
	for _, s := range servicesOf(t, c, n) {
		for _, f := range s.Files {
			if earlier, shared := files[f.Path]; shared {
				assert.DeepEqual(t, f, earlier)
			}
			files[f.Path] = f
		}
	}
	return files
}
