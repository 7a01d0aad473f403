package base

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// The layout under PKIDir is kubeadm's, which is where people and tools look.
const (
	PKIDir                   = "/etc/kubernetes/pki"
	ServiceAccountKeyPath    = PKIDir + "/sa.key"
	ServiceAccountPublicPath = PKIDir + "/sa.pub"
	SigningCAPath            = PKIDir + "/signing-ca.crt"
	EncryptionPath           = PKIDir + "/encryption.yaml"
)

func caStem(signer pki.Signer) string {
	return PKIDir + map[pki.Signer]string{pki.ClusterCA: "/ca", pki.EtcdCA: "/etcd/ca", pki.FrontProxyCA: "/front-proxy-ca"}[signer]
}

// CAPath is where a CA's certificate lives.
func CAPath(signer pki.Signer) string { return caStem(signer) + ".crt" }

// CAKeyPath is where a CA's key lives, on the nodes that may hold it.
func CAKeyPath(signer pki.Signer) string { return caStem(signer) + ".key" }

// CA is a CA's certificate, followed during a rotation by the other that is trusted.
func CA(c *distro.Cluster, signer pki.Signer) node.File {
	return node.Certificate(CAPath(signer), c.Secrets.Trusted(signer), fmt.Sprintf("certificate of the %s CA", signer))
}

// CAKey is a CA's key. It must never be given to a worker.
func CAKey(c *distro.Cluster, signer pki.Signer) node.File {
	return node.Secret(CAKeyPath(signer), c.Secrets.CA(signer).Key, fmt.Sprintf("key of the %s CA", signer))
}

// Signing is what the controller manager signs requests with. It refuses a file with more than one certificate.
func Signing(c *distro.Cluster) []node.File {
	return []node.File{
		node.Certificate(SigningCAPath, c.Secrets.Cluster.Cert, "certificate of the CA that signs requests"), CAKey(c, pki.ClusterCA),
	}
}

// ServiceAccountKey signs service account tokens.
func ServiceAccountKey(c *distro.Cluster) node.File {
	return node.Secret(ServiceAccountKeyPath, c.Secrets.ServiceAccountKey, "service account signing key")
}

// ServiceAccountPublic verifies service account tokens.
func ServiceAccountPublic(c *distro.Cluster) node.File {
	return node.Certificate(ServiceAccountPublicPath, c.Secrets.TokenVerifiers(), "service account public key")
}

// Encryption tells the API server to encrypt Secrets with the first key, and to read them with any.
func Encryption(c *distro.Cluster) node.File {
	var keys strings.Builder
	for _, key := range c.Secrets.EncryptionKeys() {
		fmt.Fprintf(&keys, "            - {name: %s, secret: %q}\n", encryptionKeyName(key), key)
	}
	return node.Secret(EncryptionPath, Header+`apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox:
          keys:
`+keys.String(), "key that encrypts Secrets in etcd")
}

// encryptionKeyName names a key after itself, so that no two share a name.
func encryptionKeyName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("key-%x", sum[:4])
}

// IsOwnCiphertext reports whether a value in etcd starts as those do that any of slipway's keys has encrypted.
func IsOwnCiphertext(prefix string) bool { return ownCiphertext.MatchString(prefix) }

var ownCiphertext = regexp.MustCompile(`^k8s:enc:secretbox:v1:key-[0-9a-f]{8}:`)

// CiphertextPrefix starts each value in etcd that the key has encrypted.
func CiphertextPrefix(key string) string {
	return "k8s:enc:secretbox:v1:" + encryptionKeyName(key) + ":"
}

// Identity is a certificate and its key on a node.
type Identity struct {
	// Cert and Key are paths.
	Cert, Key string
	Files     []node.File
}

// NewIdentity places the node's certificate of that name under PKIDir.
func NewIdentity(c *distro.Cluster, n *distro.Node, name string, request pki.Request) Identity {
	pair := c.Certificate(n, name, request)
	if request.Server && request.Signer == pki.ClusterCA {
		pair.Cert += c.Secrets.Bridges
	}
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
	names := []string{n.Name, n.PrivateAddress, "localhost", "127.0.0.1"}
	if n.FormerPeerAddress != "" && n.FormerPeerAddress != n.PrivateAddress {
		names = append(names, n.FormerPeerAddress)
	}
	return pki.Request{Signer: pki.EtcdCA, CommonName: n.Name, Server: true, Client: true, Names: names}
}
