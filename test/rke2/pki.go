//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// Each of these but serviceKey names a pair of files, .crt and .key.
const (
	serviceKey = tlsDir + "/service.key"
	serverCA   = tlsDir + "/server-ca"
	clientCA   = tlsDir + "/client-ca"
	headerCA   = tlsDir + "/request-header-ca"
	etcdCA     = tlsDir + "/etcd/server-ca"
	peerCA     = tlsDir + "/etcd/peer-ca"

	etcdClient       = tlsDir + "/etcd/client"
	etcdServing      = tlsDir + "/etcd/server-client"
	etcdPeer         = tlsDir + "/etcd/peer-server-client"
	apiServing       = tlsDir + "/serving-kube-apiserver"
	apiClient        = tlsDir + "/client-kube-apiserver"
	headerClient     = tlsDir + "/client-auth-proxy"
	adminClient      = tlsDir + "/client-admin"
	controllerClient = tlsDir + "/client-controller"
	schedulerClient  = tlsDir + "/client-scheduler"
	kubeletClient    = agentDir + "/client-kubelet"
	kubeletServing   = agentDir + "/serving-kubelet"
	proxyClient      = agentDir + "/client-kube-proxy"

	day = 24 * time.Hour
)

// leaf is a client's certificate, and a server's too if it has names.
type leaf struct {
	path, ca, user string
	groups, names  []string
}

func nodeLeaves(name string, addresses []string) []leaf {
	return []leaf{
		{kubeletClient, clientCA, "system:node:" + name, []string{"system:nodes"}, nil},
		{kubeletServing, serverCA, name, nil, append([]string{name, "localhost", "127.0.0.1"}, addresses...)},
		{proxyClient, clientCA, "system:kube-proxy", nil, nil},
	}
}

func (n *node) etcdLeaves() []leaf {
	names := []string{n.name, "localhost", "127.0.0.1", n.ip}
	return []leaf{{etcdClient, etcdCA, "etcd-client", nil, nil}, {etcdServing, etcdCA, "etcd-server", nil, names}, {etcdPeer, peerCA, "etcd-peer", nil, names}}
}

func (n *node) serverLeaves() []leaf {
	masters := []string{"system:masters"}
	names := slices.Concat([]string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + n.settings["cluster-domain"],
		"localhost", "127.0.0.1", n.name, nthAddress(n.settings["service-cidr"], 1), n.advertised(),
	}, n.addresses(), n.cfg.items("tls-san"))
	return append(nodeLeaves(n.name, n.addresses()),
		leaf{apiServing, serverCA, "kube-apiserver", nil, names},
		leaf{apiClient, clientCA, "system:apiserver", masters, nil},
		leaf{headerClient, headerCA, "system:auth-proxy", nil, nil},
		leaf{adminClient, clientCA, "system:admin", masters, nil},
		leaf{controllerClient, clientCA, "system:kube-controller-manager", nil, nil},
		leaf{schedulerClient, clientCA, "system:kube-scheduler", nil, nil})
}

func loadPair(path string) (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(path+".crt", path+".key")
	if err != nil {
		return pair, fmt.Errorf("%s: %w", path, err)
	}
	return pair, nil
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// issue adds a new key and certificate to files.
func (l leaf) issue(files map[string][]byte) error {
	ca, err := loadPair(l.ca)
	if err != nil {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	days, err := strconv.Atoi(os.Getenv("CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS"))
	if err != nil {
		days = 365
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: l.user, Organization: l.groups}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(time.Duration(days) * day),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if l.names != nil {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	template.DNSNames, template.IPAddresses = l.alternatives()
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return err
	}
	files[l.path+".crt"] = append(certificatePEM(der), read(l.ca+".crt")...)
	files[l.path+".key"], err = keyutil.MarshalPrivateKeyToPEM(key)
	return err
}

func (l leaf) alternatives() (names []string, addresses []net.IP) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(l.names))) {
		if ip := net.ParseIP(name); ip != nil {
			addresses = append(addresses, ip)
		} else {
			names = append(names, name)
		}
	}
	return names, addresses
}

func (l leaf) current() bool {
	have, err := loadPair(l.path)
	ca, caErr := loadPair(l.ca)
	names, addresses := l.alternatives()
	return err == nil && caErr == nil && have.Leaf.CheckSignatureFrom(ca.Leaf) == nil && time.Until(have.Leaf.NotAfter) > 120*day &&
		have.Leaf.Subject.CommonName == l.user && slices.Equal(have.Leaf.DNSNames, names) && slices.EqualFunc(have.Leaf.IPAddresses, addresses, net.IP.Equal)
}

func ensureLeaves(leaves []leaf) error {
	files := map[string][]byte{}
	for _, l := range leaves {
		if !l.current() {
			if err := l.issue(files); err != nil {
				return err
			}
		}
	}
	return writeAll(files)
}

func writeAll(files map[string][]byte) (err error) {
	for path, content := range files {
		err = errors.Join(err, write(path, content))
	}
	return err
}

func removeLeaves() (err error) {
	if !exists(agentDir) {
		return errors.New("rke2 has not run on this node")
	}
	for _, path := range []string{
		etcdClient, etcdServing, etcdPeer, apiServing, apiClient, headerClient, adminClient, controllerClient, schedulerClient,
		kubeletClient, kubeletServing, proxyClient,
	} {
		err = errors.Join(err, os.RemoveAll(path+".crt"), os.RemoveAll(path+".key"))
	}
	if err == nil {
		log.Print("Successfully backed up certificates, please restart rke2 server or agent to rotate certificates")
	}
	return err
}

func pool(ca []byte) *x509.CertPool {
	p := x509.NewCertPool()
	p.AppendCertsFromPEM(ca)
	return p
}

// clientTLS presents the identity if there is one.
func clientTLS(ca []byte, identity string) *tls.Config {
	settings := &tls.Config{RootCAs: pool(ca)}
	if pair, err := loadPair(identity); err == nil {
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings
}

// kubeconfig embeds the certificates, so that it changes when they do.
func kubeconfig(identity string) []byte {
	encoded := func(path string) string { return base64.StdEncoding.EncodeToString(read(path)) }
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: default
contexts: [{name: default, context: {cluster: default, user: default}}]
clusters: [{name: default, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: default, user: {client-certificate-data: %q, client-key-data: %q}}]
`, localAPI, encoded(agentServerCA), encoded(identity+".crt"), encoded(identity+".key"))
}
