package pki

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// successors returns the CAs that are to replace these.
func (s *Secrets) successors(cfg config.PKI, now time.Time) (next Secrets, _ error) {
	// Some TLS libraries try only the first CA of a name.
	if err := next.fillCAs(cfg, "-"+now.UTC().Format("20060102-150405"), now); err != nil {
		return next, err
	}
	var problems []error
	for _, src := range sources(cfg.CA) {
		problems = append(problems, s.checkSuccessor(src, next.CA(src.signer)))
	}
	if err := errors.Join(problems...); err != nil {
		return next, err
	}
	var err error
	next.Bridges, err = s.bridgesFrom(next.Cluster, now)
	return next, err
}

// checkSuccessor refuses a CA that would go on admitting the old ones' clients, or that they would admit for another purpose.
func (s *Secrets) checkSuccessor(src source, pair Pair) error {
	successor, err := pair.Certificate()
	if err != nil {
		return err
	}
	for _, signer := range Signers() {
		old, err := s.CA(signer).Certificate()
		if err != nil {
			return err
		}
		problem := ""
		switch {
		case sameKey(old.PublicKey, successor.PublicKey):
			problem = "has the key of"
		case signedBy(old, successor):
			problem = "signed"
		case signer != src.signer && signedBy(successor, old):
			problem = "is signed by"
		default:
			continue
		}
		return fail.Refused.Errorf("%s %s the present %s CA, so it cannot take over", src.field, problem, signer).
			Then("put a CA with a new key in %[1]s, or remove %[1]s and slipway generates one", src.field)
	}
	return nil
}

// bridgesFrom certifies the successor's name and key with the cluster CA. There is no bridge if that has expired,
// or may not sign a CA.
func (s *Secrets) bridgesFrom(successor Pair, now time.Time) (string, error) {
	old, oldErr := s.Cluster.parse()
	next, nextErr := successor.parse()
	if err := errors.Join(oldErr, nextErr); err != nil {
		return "", err
	}
	if old.cert.MaxPathLenZero || !now.Before(old.cert.NotAfter) {
		return "", nil
	}
	bridge, err := old.sign(&x509.Certificate{
		RawSubject: next.cert.RawSubject, SubjectKeyId: next.cert.SubjectKeyId, AuthorityKeyId: old.cert.SubjectKeyId,
		NotBefore: now.Add(-backdate), NotAfter: old.cert.NotAfter,
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}, next.key)
	if err != nil {
		return "", err
	}
	earlier := slices.DeleteFunc(certificates(s.Bridges), func(cert *x509.Certificate) bool { return now.After(cert.NotAfter) })
	return bundle(append([]*x509.Certificate{bridge.cert}, earlier[:min(len(earlier), earlierBridges)]...)), nil
}

// earlierBridges bounds the chain, which every handshake carries.
const earlierBridges = 2

// ExpiredCA reports whether any of the CAs has ended.
func (s *Secrets) ExpiredCA(now time.Time) bool {
	return slices.ContainsFunc(Signers(), func(signer Signer) bool {
		cert, err := s.CA(signer).Certificate()
		return err == nil && !now.Before(cert.NotAfter)
	})
}

// Holds reports whether a PEM bundle has every certificate of wanted, which must have one.
func Holds(have, wanted string) bool {
	return len(certificates(wanted)) > 0 && Without(wanted, have) == ""
}

// Without returns the certificates of a PEM bundle that unwanted lacks.
func Without(have, unwanted string) string {
	drop := certificates(unwanted)
	return bundle(slices.DeleteFunc(certificates(have), func(cert *x509.Certificate) bool { return slices.ContainsFunc(drop, cert.Equal) }))
}

// certificates skips whatever is not one.
func certificates(text string) (certs []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	return certs
}

func bundle(certs []*x509.Certificate) string {
	var text strings.Builder
	for _, cert := range certs {
		text.WriteString(encodePEM(certificateBlock, cert.Raw))
	}
	return text.String()
}
