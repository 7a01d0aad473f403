package base

import (
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// FrontProxyClient is the name under which the API server calls aggregated APIs.
const FrontProxyClient = "front-proxy-client"

// APIServerKeys are an API server's identities.
type APIServerKeys struct {
	Serving, ToEtcd, ToKubelets, ToExtensions Identity
	// Files holds them, and every other key and certificate that the API server reads.
	Files []node.File
}

// NewAPIServerKeys places them under kubeadm's names.
func NewAPIServerKeys(c *distro.Cluster, n *distro.Node) APIServerKeys {
	client := func(name string, signer pki.Signer, commonName string) Identity {
		return NewIdentity(c, n, name, pki.Request{Signer: signer, CommonName: commonName, Client: true})
	}
	k := APIServerKeys{
		Serving:      NewIdentity(c, n, "apiserver", APIServerRequest(c)),
		ToEtcd:       client("apiserver-etcd-client", pki.EtcdCA, "kube-apiserver-etcd-client"),
		ToKubelets:   client("apiserver-kubelet-client", pki.ClusterCA, APIServerKubeletClient),
		ToExtensions: client(FrontProxyClient, pki.FrontProxyCA, FrontProxyClient),
	}
	k.Files = slices.Concat(k.Serving.Files, k.ToEtcd.Files, k.ToKubelets.Files, k.ToExtensions.Files, []node.File{
		CA(c, pki.ClusterCA), CA(c, pki.EtcdCA), CA(c, pki.FrontProxyCA), ServiceAccountKey(c), ServiceAccountPublic(c), Encryption(c),
	})
	return k
}

// APIServerRequest is the same on every control plane, so that any can answer under any name.
func APIServerRequest(c *distro.Cluster) pki.Request {
	network := c.Config.Network
	names := []string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + network.Domain,
		network.APIServiceAddress().String(), "localhost", "127.0.0.1",
	}
	for _, n := range c.With(config.ControlPlane) {
		names = append(names, n.Name, n.PrivateAddress, n.Address)
	}
	return pki.Request{Signer: pki.ClusterCA, CommonName: "kube-apiserver", Names: slices.Concat(names, c.APINames), Server: true}
}
