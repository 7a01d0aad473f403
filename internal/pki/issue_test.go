package pki

import (
	"crypto/x509"
	"strconv"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

func TestLeafServesOnlyWhatWasAsked(t *testing.T) {
	s := newSecrets(t, defaults())
	req := Request{Signer: EtcdCA, CommonName: "cp-1", Server: true, Names: []string{"CP-1", "cp-1", "10.0.0.1", "FD00:0::10"}}
	leaf := issue(t, s, req, defaults())
	for _, name := range []string{"cp-1", "10.0.0.1", "fd00::10"} {
		assert.NilError(t, verifyFor(t, leaf, s.Etcd, name, x509.ExtKeyUsageServerAuth))
	}
	assert.ErrorContains(t, verifyFor(t, leaf, s.Etcd, "cp-2", x509.ExtKeyUsageServerAuth), "not cp-2")
	assert.ErrorContains(t, verifyFor(t, leaf, s.Etcd, "", x509.ExtKeyUsageClientAuth), "incompatible key usage")
	assert.ErrorContains(t, verifyFor(t, leaf, s.Cluster, "", x509.ExtKeyUsageServerAuth), "unknown authority")

	cert := certificate(t, leaf)
	assert.DeepEqual(t, namesOf(cert), []string{"cp-1", "10.0.0.1", "fd00::10"})
	assert.Assert(t, cert.BasicConstraintsValid && !cert.IsCA)
	assert.Equal(t, cert.KeyUsage, x509.KeyUsageDigitalSignature)
	assert.Equal(t, cert.NotBefore.Format(time.DateTime), "2030-01-02 02:04:05")
	assert.Equal(t, cert.NotAfter.Format(time.DateTime), "2031-01-02 03:04:05")
	assert.Assert(t, cert.SerialNumber.Cmp(certificate(t, issue(t, s, req, defaults())).SerialNumber) != 0)
}

func TestOpenSSLAcceptsEveryAlgorithm(t *testing.T) {
	s := newSecrets(t, defaults())
	for _, algorithm := range []string{ecdsaP256, rsa2048, rsa4096} {
		cfg := defaults()
		cfg.Algorithm = algorithm
		leaf := issue(t, s, kubelet(), cfg)
		assert.Equal(t, algorithmOf(certificate(t, leaf).PublicKey), algorithm)
		for _, purpose := range []string{"sslserver", "sslclient"} {
			out := openssl(t, "verify", "-x509_strict", "-purpose", purpose, "-attime", strconv.FormatInt(epoch().Unix(), 10),
				"-CAfile", file(t, s.Cluster.Cert), file(t, leaf.Cert))
			assert.Assert(t, strings.HasSuffix(out, ": OK\n"), out)
		}
	}
}

func TestOrganizationNeverBecomesAGroup(t *testing.T) {
	cfg := defaults()
	cfg.Subject = config.Subject{Country: "NO", Province: "Troms", Locality: "Tromsø", Organization: "system:masters", Unit: "Ops"}
	s := newSecrets(t, cfg)
	subjectOf := func(req Request) string { return certificate(t, issue(t, s, req, cfg)).Subject.String() }
	const place = "L=Tromsø,ST=Troms,C=NO"
	assert.Equal(t, certificate(t, s.Etcd).Subject.String(), "CN=etcd-ca,OU=Ops,O=system:masters,"+place)
	assert.Equal(t, subjectOf(Request{Signer: ClusterCA, CommonName: "a", Server: true}), "CN=a,OU=Ops,O=system:masters,"+place)
	assert.Equal(t, subjectOf(Request{Signer: ClusterCA, CommonName: "a", Client: true}), "CN=a,OU=Ops,"+place)
	assert.Equal(t, subjectOf(kubelet()), "CN=system:node:cp-1,OU=Ops,O=system:nodes,"+place)
}

func TestLeafEndsWithItsCA(t *testing.T) {
	cfg := defaults()
	cfg.Validity.Duration = 20 * year
	s := newSecrets(t, cfg)
	assert.Equal(t, certificate(t, issue(t, s, kubelet(), cfg)).NotAfter, certificate(t, s.Cluster).NotAfter)
}

func TestIssueRefuses(t *testing.T) {
	s := newSecrets(t, defaults())
	for want, change := range map[string]func(*inputs){
		"neither a server nor a client": func(in *inputs) { in.req.Server, in.req.Client = false, false },
		"cannot last 0s":                func(in *inputs) { in.cfg.Validity.Duration = 0 },
		`unknown algorithm "dsa"`:       func(in *inputs) { in.cfg.Algorithm = "dsa" },
		"reading the other CA":          func(in *inputs) { in.req.Signer = "other" },
		"CA expired on 2040-01-02":      func(in *inputs) { in.now = in.now.Add(11 * year) },
		"cannot issue":                  func(in *inputs) { in.req.Names = []string{"bücher.example"} },
	} {
		in := inputs{req: kubelet(), cfg: defaults(), now: epoch()}
		change(&in)
		_, err := s.Issue(in.req, in.cfg, in.now)
		assert.ErrorContains(t, err, want)
	}
}

func TestRequestString(t *testing.T) {
	req := kubelet()
	req.Names = append(req.Names, "cp-1", "")
	assert.Equal(t, req.String(), "CN=system:node:cp-1 O=system:nodes, for cp-1, 10.0.0.1")
	assert.Equal(t, Request{CommonName: "front-proxy-client"}.String(), "CN=front-proxy-client")
}
