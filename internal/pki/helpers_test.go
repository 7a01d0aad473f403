package pki

import (
	"crypto/x509"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

const year = 8760 * time.Hour

func TestMain(m *testing.M) {
	// Parsing comes later, so -rapid.seed on the command line still wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// epoch has a fraction of a second, which certificates cannot hold.
func epoch() time.Time { return time.Date(2030, 1, 2, 3, 4, 5, 999e6, time.UTC) }

func defaults() config.PKI {
	return config.PKI{Algorithm: ecdsaP256, Validity: config.Duration{Duration: year}}
}

func kubelet() Request {
	return Request{
		Signer: ClusterCA, CommonName: "system:node:cp-1", Groups: []string{"system:nodes"},
		Names: []string{"cp-1", "10.0.0.1"}, Server: true, Client: true,
	}
}

func newSecrets(t *testing.T, cfg config.PKI) *Secrets {
	t.Helper()
	s, err := NewSecrets(cfg, epoch())
	assert.NilError(t, err)
	return s
}

func issue(t *testing.T, s *Secrets, req Request, cfg config.PKI) Pair {
	t.Helper()
	pair, err := s.Issue(req, cfg, epoch())
	assert.NilError(t, err)
	return pair
}

func certificate(t *testing.T, p Pair) *x509.Certificate {
	t.Helper()
	parsed, err := p.parse()
	assert.NilError(t, err)
	return parsed.cert
}

func verifyFor(t *testing.T, leaf, ca Pair, name string, usage x509.ExtKeyUsage) error {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AddCert(certificate(t, ca))
	_, err := certificate(t, leaf).Verify(x509.VerifyOptions{
		Roots: roots, DNSName: name, CurrentTime: epoch(), KeyUsages: []x509.ExtKeyUsage{usage},
	})
	return err
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	assert.NilError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func openssl(t *testing.T, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("openssl is not on PATH")
	}
	out, err := exec.CommandContext(t.Context(), "openssl", args...).CombinedOutput()
	assert.NilError(t, err, "%s", out)
	return string(out)
}
