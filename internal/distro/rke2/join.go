package rke2

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

const seedDir = "/etc/slipway/rke2"

// fullToken has a node check the server's CA before it sends its credentials.
func fullToken(secrets *pki.Secrets, credentials string) string {
	return fmt.Sprintf("K10%x::%s", sha256.Sum256([]byte(secrets.Cluster.Cert)), credentials)
}

// agentToken lets any number of workers join, for good.
func agentToken(secrets *pki.Secrets) string {
	return fullToken(secrets, "node:"+secrets.AgentToken)
}

// joinService holds what RKE2 needs only when it starts, so that a change of servers, labels or taints restarts nothing.
func joinService(c *distro.Cluster, n *distro.Node) (node.Service, error) {
	secrets := c.Secrets
	tokens := settings{Token: agentToken(secrets)}
	if isServer(n) {
		tokens = settings{Token: fullToken(secrets, "server:"+secrets.ServerToken), AgentToken: secrets.AgentToken}
	}
	// RKE2 refuses a name that it knows by another password. This one survives a new machine and a restore.
	password := hmac.New(sha256.New, []byte(secrets.ServerToken))
	password.Write([]byte(n.Name))
	s := node.Service{Name: "rke2-join", Title: "what RKE2 joins with", Files: append(scripts(c),
		registration(n), node.Secret(tokenPath, tokens.text(), "join tokens"),
		node.Secret(seedDir+"/password", fmt.Sprintf("%.16x\n", password.Sum(nil)), "node password"),
	)}
	if bootstraps(n) {
		s.Files = append(s.Files, authorities(secrets)...)
		return s, nil
	}
	server, err := serverOf(c, n)
	s.Files = append(s.Files, settings{Server: base.HTTPS(server, supervisorPort)}.file(serverPath))
	return s, err
}

func registration(n *distro.Node) node.File {
	var s settings
	s.Labels, s.Taints = base.SelfRegistration(n.Pool.Labels, n.Taints())
	return s.file(registrationPath)
}

// serverOf returns the address of one that has started before the node does.
func serverOf(c *distro.Cluster, n *distro.Node) (string, error) {
	if !isServer(n) {
		endpoints := c.JoinEndpoints()
		if len(endpoints) == 0 {
			// The only control plane is being replaced, and status still describes the workers.
			return "", errors.New("there is no control plane to join")
		}
		address, _, err := net.SplitHostPort(endpoints[0])
		return address, err
	}
	members := map[string]string{}
	for _, member := range c.With(config.Etcd) {
		members[member.Name] = member.PrivateAddress
	}
	// Those in its initial cluster were members before it. If all of them have gone, it is a member too.
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(n.Etcd.Members)), slices.Sorted(maps.Keys(members))) {
		if name != n.Name && members[name] != "" {
			return members[name], nil
		}
	}
	if !n.Has(config.Etcd) {
		// RKE2 would start a cluster of its own, on SQLite.
		return "", errors.New("there is no etcd member to join")
	}
	return n.PrivateAddress, nil
}

// authorities gives RKE2's five CAs the keys of slipway's three.
func authorities(secrets *pki.Secrets) (files []node.File) {
	for _, ca := range []struct {
		name   string
		signer pki.Signer
	}{
		{"server-ca", pki.ClusterCA}, {"client-ca", pki.ClusterCA}, {"request-header-ca", pki.FrontProxyCA},
		{"etcd/server-ca", pki.EtcdCA}, {"etcd/peer-ca", pki.EtcdCA},
	} {
		pair, stem := secrets.CA(ca.signer), seedDir+"/tls/"+ca.name
		files = append(files,
			node.Certificate(stem+".crt", pair.Cert, fmt.Sprintf("certificate of the %s CA", ca.signer)),
			node.Secret(stem+".key", pair.Key, fmt.Sprintf("key of the %s CA", ca.signer)))
	}
	return append(files, node.Secret(seedDir+"/tls/service.key", secrets.ServiceAccountKey, "service account signing key"))
}
