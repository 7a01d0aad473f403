package kubeadm

import (
	"encoding/base64"
	"fmt"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// tool is kubeadm with the keys that it expects on a control plane. Without a CA's key,
// it would take that CA for an external one.
func tool(c *distro.Cluster, n *distro.Node) node.Service {
	// kubeadm sends the nodes that it joins to the server in admin.conf.
	shared := "https://" + c.Endpoint
	if c.Endpoint == distro.NodeBalancer {
		shared = ownAPI(c, n)
	}
	files := []node.File{
		kubeconfig(c, n, shared, "admin", "kubernetes-admin", "kubeadm:cluster-admins"),
		kubeconfig(c, n, ownAPI(c, n), "super-admin", "kubernetes-super-admin", "system:masters"),
		// From 1.34, kubeadm looks here for the node's runtime.
		node.Text("/var/lib/kubelet/instance-config.yaml", base.Header+"containerRuntimeEndpoint: "+base.RuntimeEndpoint+"\n"),
	}
	// The controller manager shares the CA's key, so the certificate that it pairs with changes at the same moment.
	files = append(append(files, base.CA(c, pki.ClusterCA)), base.Signing(c)...)
	signers := []pki.Signer{pki.FrontProxyCA}
	if stacked(n) {
		signers = append(signers, pki.EtcdCA)
		request := pki.Request{Signer: pki.EtcdCA, CommonName: "kube-etcd-healthcheck-client", Client: true}
		files = append(files, base.NewIdentity(c, n, "etcd/healthcheck-client", request).Files...)
	}
	for _, signer := range signers {
		files = append(files, base.CA(c, signer), base.CAKey(c, signer))
	}
	return node.Service{Name: toolService, Title: "kubeadm " + c.Versions.Kubernetes, Programs: base.Programs(c, n, "kubeadm"), Files: files}
}

// ownAPI answers whatever the state of the load balancer.
func ownAPI(c *distro.Cluster, n *distro.Node) string {
	return base.HTTPS(n.PrivateAddress, c.Config.Kubernetes.API.Port)
}

// kubeconfig embeds its certificate, since that is the only form that `kubeadm certs` reads.
func kubeconfig(c *distro.Cluster, n *distro.Node, server, name, user string, groups ...string) node.File {
	request := pki.Request{Signer: pki.ClusterCA, CommonName: user, Groups: groups, Client: true}
	pair := c.Certificate(n, name, request)
	embed := func(pem string) string { return base64.StdEncoding.EncodeToString([]byte(pem)) }
	return node.Secret("/etc/kubernetes/"+name+".conf", fmt.Sprintf(`%[1]sapiVersion: v1
kind: Config
clusters:
  - name: %[2]q
    cluster: {server: %[4]q, certificate-authority-data: %[5]s}
users:
  - name: %[3]q
    user: {client-certificate-data: %[6]s, client-key-data: %[7]s}
contexts:
  - name: "%[3]s@%[2]s"
    context: {cluster: %[2]q, user: %[3]q}
current-context: "%[3]s@%[2]s"
`, base.Header, c.Config.Name, user, server,
		embed(c.Secrets.Trusted(pki.ClusterCA)), embed(pair.Cert), embed(pair.Key)), "kubeconfig for "+request.String())
}
