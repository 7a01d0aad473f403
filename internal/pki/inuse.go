package pki

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
)

// CheckServer shakes hands over conn. The server's certificate must come straight from the CA that signs,
// and the CAs whose clients it asks for must be the trusted ones, not one that is being dropped.
func (s *Secrets) CheckServer(ctx context.Context, conn net.Conn, signer Signer) error {
	ca, err := s.CA(signer).Certificate()
	if err != nil {
		return err
	}
	var accepted [][]byte
	asked := false
	err = tls.Client(conn, &tls.Config{
		// The usual verification would follow a bridge. Nothing is sent over this connection.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if leaf := state.PeerCertificates[0]; !signedBy(leaf, ca) {
				return fmt.Errorf("its certificate comes from %s, not from the %s CA in use (%s)", leaf.Issuer, signer, ca.Subject)
			}
			return nil
		},
		GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			accepted = request.AcceptableCAs
			asked = true
			return &tls.Certificate{}, nil
		},
	}).HandshakeContext(ctx)
	// A server may end the handshake for lack of a client certificate, by when it has told all.
	if !asked {
		return cmp.Or(err, errors.New("it asks for no client certificate"))
	}
	trusted := certificates(s.Trusted(signer))
	for _, cert := range certificates(s.Known(signer)) {
		named := func(subject []byte) bool { return bytes.Equal(subject, cert.RawSubject) }
		wanted := slices.ContainsFunc(trusted, func(other *x509.Certificate) bool { return named(other.RawSubject) })
		switch has := slices.ContainsFunc(accepted, named); {
		case wanted && !has:
			return fmt.Errorf("it does not accept clients of %s", cert.Subject)
		case has && !wanted:
			return fmt.Errorf("it still accepts clients of %s", cert.Subject)
		}
	}
	return nil
}

// TokenPrefix is how every token from the service account key starts: with a header that names the key.
func (s *Secrets) TokenPrefix() (string, error) {
	block, _ := pem.Decode([]byte(s.ServiceAccountPublic))
	if block == nil {
		return "", errors.New("the state holds no service account key")
	}
	public, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return "", err
	}
	algorithm := "RS256"
	if algorithmOf(public) == ecdsaP256 {
		algorithm = "ES256"
	}
	id := sha256.Sum256(block.Bytes)
	header := fmt.Sprintf(`{"alg":%q,"kid":%q`, algorithm, base64.RawURLEncoding.EncodeToString(id[:]))
	// Only whole groups of three bytes encode the same whatever follows.
	return base64.RawURLEncoding.EncodeToString([]byte(header[:len(header)/3*3])), nil
}
