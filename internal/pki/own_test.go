package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// makeCA makes a CA with a PKCS#8 key. With no parent it is a root; with no key it gets a new one.
func makeCA(t *testing.T, parent Pair, key crypto.Signer, change func(*x509.Certificate)) Pair {
	t.Helper()
	var err error
	if key == nil {
		key, err = newKey(ecdsaP256)
		assert.NilError(t, err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "root"}, NotBefore: epoch().Add(-year), NotAfter: epoch().Add(5 * year),
		BasicConstraintsValid: true, IsCA: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signer := keyed{template, key}
	if parent != (Pair{}) {
		template.Subject.CommonName = "intermediate"
		signer, err = parent.parse()
		assert.NilError(t, err)
	}
	if change != nil {
		change(template)
	}
	ca, err := signer.sign(template, key)
	assert.NilError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	assert.NilError(t, err)
	return Pair{encodePEM(certificateBlock, ca.cert.Raw), encodePEM(pkcs8Block, der)}
}

func makeRoot(t *testing.T, change func(*x509.Certificate)) Pair {
	t.Helper()
	return makeCA(t, Pair{}, nil, change)
}

func onDisk(t *testing.T, p Pair) *config.KeyPair {
	t.Helper()
	return &config.KeyPair{Cert: config.Secret{File: file(t, p.Cert)}, Key: config.Secret{File: file(t, p.Key)}}
}

func withCA(t *testing.T, p Pair) config.PKI {
	t.Helper()
	cfg, files := defaults(), onDisk(t, p)
	cfg.CA = &config.CA{Cert: files.Cert, Key: files.Key}
	return cfg
}

func TestOwnCAInEveryForm(t *testing.T) {
	root := makeRoot(t, nil)
	middle := makeCA(t, root, nil, nil)
	sec1 := newSecrets(t, defaults()).Cluster
	rsaCA, err := newCA("rsa", config.PKI{Algorithm: rsa2048}, epoch())
	assert.NilError(t, err)
	pkcs1, err := rsaCA.encode()
	assert.NilError(t, err)
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

	for name, tt := range map[string]struct{ given, want Pair }{
		"PKCS#8":       {root, root},
		"PKCS#1":       {pkcs1, pkcs1},
		"SEC1":         {Pair{sec1.Cert, encodePEM("EC PARAMETERS", []byte{6}) + sec1.Key}, sec1},
		"BOM and CRLF": {Pair{windows(root.Cert), windows(root.Key)}, root},
		"leading text": {Pair{"Bag Attributes\n  x: y\n" + root.Cert, "# key\n" + root.Key}, root},
		"one file":     {Pair{root.Key + root.Cert, root.Cert + root.Key}, root},
		"chain":        {Pair{middle.Cert + root.Cert, middle.Key}, middle},
		"root first":   {Pair{root.Cert + middle.Cert, middle.Key}, middle},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := withCA(t, tt.given)
			s := newSecrets(t, cfg)
			assert.Equal(t, s.Cluster.Cert, tt.want.Cert)
			assert.Equal(t, certificate(t, s.Etcd).Subject.CommonName, "etcd-ca")
			assert.NilError(t, verifyFor(t, issue(t, s, kubelet(), cfg), tt.want, "cp-1", x509.ExtKeyUsageServerAuth))
			assert.NilError(t, CheckOwnCAs(cfg, s, epoch()))
		})
	}
}

func TestOwnCAFromOpenSSL(t *testing.T) {
	cert, key := file(t, ""), file(t, "")
	openssl(t, "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=corp", "-keyout", key, "-out", cert)
	cfg := defaults()
	cfg.CA = &config.CA{Cert: config.Secret{File: cert}, Key: config.Secret{File: key}}
	text, err := os.ReadFile(cert)
	assert.NilError(t, err)
	parsed, err := Pair{Cert: string(text)}.Certificate()
	assert.NilError(t, err)
	s, err := NewSecrets(cfg, parsed.NotBefore)
	assert.NilError(t, err)
	leaf, err := s.Issue(kubelet(), cfg, parsed.NotBefore)
	assert.NilError(t, err)
	assert.Assert(t, strings.HasSuffix(openssl(t, "verify", "-CAfile", cert, file(t, leaf.Cert)), ": OK\n"))

	for _, form := range []string{"pkey", "ec"} {
		root := makeRoot(t, nil)
		encrypted := openssl(t, form, "-in", file(t, root.Key), "-aes256", "-passout", "pass:example")
		assert.ErrorContains(t, CheckOwnCAs(withCA(t, Pair{root.Cert, encrypted}), nil, epoch()), "pki.ca.key is encrypted")
	}
}

func TestOwnCAIsRejected(t *testing.T) {
	root := makeRoot(t, nil)
	for want, given := range map[string]Pair{
		"pki.ca.key does not match pki.ca.cert": {root.Cert, makeRoot(t, nil).Key},
		"pki.ca.cert holds no PEM certificate":  {root.Key, root.Key},
		"pki.ca.key holds no PEM private key":   {root.Cert, root.Cert},
		"pki.ca.key is not a PKCS#1":            {root.Cert, encodePEM(pkcs8Block, []byte("junk"))},
		"pki.ca.cert: x509: malformed":          {encodePEM(certificateBlock, []byte("junk")), root.Key},
		"not all Kubernetes components read":    makeCA(t, Pair{}, ed25519.NewKeyFromSeed(make([]byte, 32)), nil),
		"pki.ca.cert (CN=root) is not a CA":     makeRoot(t, func(c *x509.Certificate) { c.IsCA = false }),
		"keyCertSign":                           makeRoot(t, func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }),
		"expired on 2030-01-02":                 makeRoot(t, func(c *x509.Certificate) { c.NotAfter = epoch().Add(-time.Hour) }),
		"is not valid until 2030-01-02":         makeRoot(t, func(c *x509.Certificate) { c.NotBefore = epoch().Add(time.Hour) }),
		"both servers and clients": makeRoot(t, func(c *x509.Certificate) {
			c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		}),
	} {
		cfg := withCA(t, given)
		_, newErr := NewSecrets(cfg, epoch())
		for _, err := range []error{newErr, CheckOwnCAs(cfg, nil, epoch())} {
			assert.ErrorContains(t, err, want)
			assert.Equal(t, fail.KindOf(err), fail.Invalid)
			assert.Assert(t, fail.HasNext(err))
			assert.Assert(t, !strings.Contains(err.Error(), strings.Split(given.Key, "\n")[1]))
		}
	}
}

func TestOwnCAsMustBeApart(t *testing.T) {
	root := makeRoot(t, nil)
	cluster, etcd := makeCA(t, root, nil, nil), makeCA(t, root, nil, nil)
	cfg := withCA(t, cluster)

	cfg.CA.Etcd = onDisk(t, etcd)
	assert.Equal(t, newSecrets(t, cfg).Etcd.Cert, etcd.Cert)

	cfg.CA.FrontProxy = onDisk(t, etcd)
	assert.ErrorContains(t, CheckOwnCAs(cfg, nil, epoch()), "pki.ca.etcd and pki.ca.frontProxy are the same CA")

	cfg.CA.FrontProxy = onDisk(t, root)
	assert.ErrorContains(t, CheckOwnCAs(cfg, nil, epoch()), "one of pki.ca and pki.ca.frontProxy signed the other")
}

func TestAnotherCAIsRefusedForAnExistingCluster(t *testing.T) {
	cfg := withCA(t, makeRoot(t, nil))
	s := newSecrets(t, cfg)
	assert.NilError(t, CheckOwnCAs(defaults(), s, epoch()))

	cfg.CA.Etcd = onDisk(t, makeRoot(t, nil))
	err := CheckOwnCAs(cfg, s, epoch())
	assert.ErrorContains(t, err, "pki.ca.etcd is not the etcd CA that this cluster has")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
}

func TestNameConstraintsFailAtIssue(t *testing.T) {
	cfg := withCA(t, makeRoot(t, func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"corp.example"} }))
	_, err := newSecrets(t, cfg).Issue(kubelet(), cfg, epoch())
	assert.ErrorContains(t, err, `"cp-1" is not permitted`)
}
