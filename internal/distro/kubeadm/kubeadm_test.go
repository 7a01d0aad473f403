package kubeadm

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/pki"
)

const (
	stackedPools  = "pools: [{name: cp, roles: [control-plane, etcd], count: 3}, {name: work, roles: [worker]}]\n"
	externalPools = "pools: [{name: cp, roles: [control-plane], count: 2}, {name: etcd, roles: [etcd], count: 3}, {name: work, roles: [worker]}]\n"
)

func describe(t *testing.T, file string) *distro.Cluster {
	cfg, err := config.Parse([]byte("apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n"+file), config.Source{Name: "test"})
	assert.NilError(t, err)
	ca := pki.Pair{Cert: "CA", Key: "CA KEY"}
	c := &distro.Cluster{
		Config: cfg, UID: "uid", Versions: artifact.Defaults(artifact.Versions{}), Endpoint: "192.0.2.2:6443",
		Secrets:     &pki.Secrets{Cluster: ca, Etcd: ca, FrontProxy: ca},
		Certificate: func(*distro.Node, string, pki.Request) pki.Pair { return pki.Pair{Cert: "leaf", Key: "leaf key"} },
	}
	for i, n := range cfg.Nodes() {
		address := fmt.Sprintf("192.0.2.%d", 11+i)
		c.Nodes = append(c.Nodes, &distro.Node{
			Node: n, Address: address, PrivateAddress: address, Facts: hostinfo.Typical("amd64", address),
			PodRange: netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i)),
		})
	}
	founding := distro.InitialCluster{Members: map[string]string{}}
	for _, n := range c.With(config.Etcd) {
		founding.Members[n.Name], n.Etcd = n.PrivateAddress, founding
	}
	return c
}

func TestWhatKubeadmIsTold(t *testing.T) {
	const settings = "kubernetes: {featureGates: {ImageVolume: true}, extraArgs: {apiServer: {oidc-username-prefix: '$(HOME): #'}}}\n"
	for name, pools := range map[string]string{"stacked": stackedPools, "external": externalPools} {
		c := describe(t, settings+pools)
		services, err := Distribution{}.Services(c, c.Nodes[0])
		assert.NilError(t, err)
		var out strings.Builder
		for _, s := range services {
			for _, argv := range s.Commands {
				fmt.Fprintf(&out, "=== %s\n", strings.Join(argv, " "))
			}
			for _, f := range s.Files {
				if strings.HasPrefix(f.Path, configDir) {
					out.Write(f.Content)
				}
			}
		}
		golden.Assert(t, out.String(), name+".golden")
	}
}

func TestOnlyControlPlanesHoldCAKeys(t *testing.T) {
	for _, pools := range []string{stackedPools, externalPools} {
		c := describe(t, pools)
		for _, n := range c.Nodes {
			services, err := Distribution{}.Services(c, n)
			assert.NilError(t, err)
			holds := false
			for _, s := range services {
				for _, f := range s.Files {
					holds = holds || string(f.Content) == "CA KEY"
				}
			}
			assert.Equal(t, holds, n.Has(config.ControlPlane), n.Name)
		}
	}
}

func TestAPodGetsTheFilesThatItsFlagsLeadTo(t *testing.T) {
	c := describe(t, `kubernetes: {extraArgs: {apiServer: {admission-control-config-file: /srv/outer, audit-log-path: /audit.log}}}
pools: [{name: a, roles: [control-plane, etcd], files: [{path: /srv/inner, content: x}, {path: /srv/outer, content: 'path: /srv/inner'}]}]`)
	services, err := Distribution{}.Services(c, c.Nodes[0])
	assert.NilError(t, err)
	for _, s := range services {
		assert.Equal(t, slices.Contains(s.Paths(), "/srv/inner"), s.Name == distro.APIServer || s.Name == "kubeadm-config", s.Name)
	}
	mounts := whole(c, c.Nodes[0]).APIServer.ExtraVolumes
	assert.Equal(t, mounts[len(mounts)-1].MountPath, "/audit.log")
}
