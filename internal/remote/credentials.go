package remote

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"slipway/internal/config"
	"slipway/internal/kube"
	"slipway/internal/pki"
)

// certificateLife bounds the certificates that slipway makes for one run and never stores.
const certificateLife = 12 * time.Hour

// Credentials issue slipway's own client certificates.
type Credentials struct {
	// Secrets returns the cluster's keys as they are now, or nil before it has any.
	Secrets func() *pki.Secrets
	PKI     config.PKI
	Now     func() time.Time
}

// Trusted returns the certificates of the signer that are accepted now, as PEM.
func (c Credentials) Trusted(signer pki.Signer) string {
	if secrets := c.Secrets(); secrets != nil {
		return secrets.Trusted(signer)
	}
	return ""
}

// AdminClient returns a new client of the API at a host:port. Its group works before, and in spite of, any role binding.
func (c Credentials) AdminClient(address string, dial kube.Dialer) (*kube.Client, error) {
	pair, err := c.issue(pki.ClusterCA, "system:masters")
	if err != nil {
		return nil, err
	}
	return kube.New(address, c.Trusted(pki.ClusterCA), pair, dial)
}

// issue always uses ECDSA, which costs no time.
func (c Credentials) issue(signer pki.Signer, groups ...string) (pki.Pair, error) {
	secrets := c.Secrets()
	if secrets == nil {
		return pki.Pair{}, errors.New("the cluster has no keys yet")
	}
	settings := c.PKI
	settings.Algorithm = "ecdsa-p256"
	settings.Validity.Duration = certificateLife
	return secrets.Issue(pki.Request{Signer: signer, CommonName: "slipway", Groups: groups, Client: true}, settings, c.Now())
}

func (c Credentials) certificate(signer pki.Signer) (*tls.Certificate, error) {
	pair, err := c.issue(signer)
	if err != nil {
		return nil, err
	}
	certificate, err := pair.TLS()
	return &certificate, err
}

// clientTLS trusts the signer, and presents a certificate from it.
func (c Credentials) clientTLS(signer pki.Signer) (*tls.Config, error) {
	certificate, err := c.certificate(signer)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.Trusted(signer)))
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12}, nil
}
