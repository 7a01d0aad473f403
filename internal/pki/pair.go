// Package pki makes a cluster's certificate authorities, keys and certificates.
// It never reads the clock: callers pass the time in.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
)

// Pair is one certificate and its private key, both in PEM. Printing or logging it never shows the key.
type Pair struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// Certificate parses the certificate.
func (p Pair) Certificate() (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(p.Cert))
	if block == nil || block.Type != certificateBlock {
		return nil, errors.New("no PEM certificate found")
	}
	return x509.ParseCertificate(block.Bytes)
}

// TLS parses the pair and checks that the key belongs to the certificate.
func (p Pair) TLS() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Cert), []byte(p.Key))
}

func (p Pair) String() string {
	cert, err := p.Certificate()
	if err != nil {
		return "no certificate (key hidden)"
	}
	return fmt.Sprintf("certificate %s (key hidden)", cert.Subject)
}

// GoString keeps the key out of %#v.
func (p Pair) GoString() string { return p.String() }

// LogValue keeps the key out of logs.
func (p Pair) LogValue() slog.Value { return slog.StringValue(p.String()) }

// keyed is a parsed Pair.
type keyed struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func (p Pair) parse() (keyed, error) {
	parsed, err := p.TLS()
	if err != nil {
		return keyed{}, err
	}
	key, ok := parsed.PrivateKey.(crypto.Signer)
	if !ok {
		return keyed{}, errors.New("the key cannot sign")
	}
	cert, err := p.Certificate()
	return keyed{cert, key}, err
}

func (k keyed) encode() (Pair, error) {
	key, err := encodeKey(k.key)
	return Pair{Cert: encodePEM(certificateBlock, k.cert.Raw), Key: key}, err
}

// sign certifies key. The template's serial number is left unset, so crypto/x509 draws a random one.
func (k keyed) sign(template *x509.Certificate, key crypto.Signer) (keyed, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, k.cert, key.Public(), k.key)
	if err != nil {
		return keyed{}, err
	}
	cert, err := x509.ParseCertificate(der)
	return keyed{cert, key}, err
}
