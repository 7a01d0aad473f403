package base

import (
	"crypto/sha256"
	"fmt"
	"net/url"

	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// The layout under PKIDir is kubeadm's, which is where people and tools look.
const (
	PKIDir                   = "/etc/kubernetes/pki"
	ServiceAccountKeyPath    = PKIDir + "/sa.key"
	ServiceAccountPublicPath = PKIDir + "/sa.pub"
	EncryptionPath           = PKIDir + "/encryption.yaml"
)

func caStem(signer pki.Signer) string {
	return PKIDir + map[pki.Signer]string{pki.ClusterCA: "/ca", pki.EtcdCA: "/etcd/ca", pki.FrontProxyCA: "/front-proxy-ca"}[signer]
}

// CAPath is where a CA's certificate lives.
func CAPath(signer pki.Signer) string { return caStem(signer) + ".crt" }

// CAKeyPath is where a CA's key lives, on the nodes that may hold it.
func CAKeyPath(signer pki.Signer) string { return caStem(signer) + ".key" }

// CA is a CA's certificate.
func CA(c *distro.Cluster, signer pki.Signer) node.File {
	return node.Certificate(CAPath(signer), c.Secrets.CA(signer).Cert, fmt.Sprintf("certificate of the %s CA", signer))
}

// CAKey is a CA's key. It must never be given to a worker.
func CAKey(c *distro.Cluster, signer pki.Signer) node.File {
	return node.Secret(CAKeyPath(signer), c.Secrets.CA(signer).Key, fmt.Sprintf("key of the %s CA", signer))
}

// ServiceAccountKey signs service account tokens.
func ServiceAccountKey(c *distro.Cluster) node.File {
	return node.Secret(ServiceAccountKeyPath, c.Secrets.ServiceAccountKey, "service account signing key")
}

// ServiceAccountPublic verifies service account tokens.
func ServiceAccountPublic(c *distro.Cluster) node.File {
	return node.Certificate(ServiceAccountPublicPath, c.Secrets.ServiceAccountPublic, "service account public key")
}

// Encryption tells the API server to encrypt Secrets. The key is named after itself, so that no two share a name.
func Encryption(c *distro.Cluster) node.File {
	name := sha256.Sum256([]byte(c.Secrets.EncryptionKey))
	return node.Secret(EncryptionPath, fmt.Sprintf(`%sapiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox:
          keys:
            - {name: key-%x, secret: %q}
`, Header, name[:4], c.Secrets.EncryptionKey), "key that encrypts Secrets in etcd")
}

// Identity is a certificate and its key on a node.
type Identity struct {
	// Cert and Key are paths.
	Cert, Key string
	Files     []node.File
}

// NewIdentity places the node's certificate of that name under PKIDir.
func NewIdentity(c *distro.Cluster, n *distro.Node, name string, request pki.Request) Identity {
	pair := c.Leaf(n, name, request)
	id := Identity{Cert: PKIDir + "/" + name + ".crt", Key: PKIDir + "/" + name + ".key"}
	id.Files = []node.File{
		node.Certificate(id.Cert, pair.Cert, "certificate "+request.String()),
		node.Secret(id.Key, pair.Key, "private key"),
	}
	return id
}

// Kubeconfig refers to the identity by path, so it holds no secret and can be shown.
func (id Identity) Kubeconfig(path, hostPort string) node.File {
	return node.Text(path, fmt.Sprintf(`%sapiVersion: v1
kind: Config
clusters:
  - name: default
    cluster:
      server: %q
      certificate-authority: %s
users:
  - name: default
    user:
      client-certificate: %s
      client-key: %s
contexts:
  - name: default
    context: {cluster: default, user: default}
current-context: default
`, Header, (&url.URL{Scheme: "https", Host: hostPort}).String(), CAPath(pki.ClusterCA), id.Cert, id.Key))
}

// EtcdRequest serves clients and peers alike.
func EtcdRequest(n *distro.Node) pki.Request {
	return pki.Request{
		Signer: pki.EtcdCA, CommonName: n.Name, Server: true, Client: true,
		Names: []string{n.Name, n.PrivateAddress, "localhost", "127.0.0.1"},
	}
}
