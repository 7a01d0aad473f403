package pki

import (
	"crypto/x509"
	"fmt"
	"net"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// Issue makes a new key and a certificate for it. The certificate lasts cfg.Validity, or until its CA ends.
func (s *Secrets) Issue(req Request, cfg config.PKI, now time.Time) (Pair, error) {
	// A certificate that states no usage is accepted for all of them.
	if !req.Server && !req.Client {
		return Pair{}, fmt.Errorf("certificate %s is for neither a server nor a client", req)
	}
	if cfg.Validity.Duration < time.Second {
		return Pair{}, fail.Invalid.Errorf("a certificate cannot last %s", cfg.Validity.Duration).
			Then("give a longer lifetime, such as 24h")
	}
	ca, err := s.CA(req.Signer).parse()
	if err != nil {
		return Pair{}, fail.Failed.Errorf("reading the %s CA from the state: %w", req.Signer, err).
			Then("move the state away, and run slipway recover")
	}
	if err := checkDates(ca.cert, now); err != nil {
		return Pair{}, fail.Refused.Errorf("the %s CA %w", req.Signer, err).
			Then("check this computer's clock; if it is right, run slipway rotate ca")
	}
	key, err := newKey(cfg.Algorithm)
	if err != nil {
		return Pair{}, err
	}
	leaf, err := ca.sign(leafTemplate(req, cfg, ca.cert, now), key)
	if err == nil {
		err = verify(leaf.cert, ca.cert, now)
	}
	if err != nil {
		return Pair{}, fail.Invalid.Errorf("the %s CA cannot issue %s: %w", req.Signer, req, err).
			Then("use names that are valid and that the CA's constraints permit")
	}
	return leaf.encode()
}

func leafTemplate(req Request, cfg config.PKI, ca *x509.Certificate, now time.Time) *x509.Certificate {
	issued := now.Truncate(time.Second)
	template := &x509.Certificate{
		Subject:               req.subject(cfg.Subject),
		NotBefore:             issued.Add(-backdate),
		NotAfter:              leafEnd(issued, cfg, ca),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           req.usages(),
		BasicConstraintsValid: true,
	}
	if cfg.Algorithm != ecdsaP256 {
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	for _, name := range req.names() {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return template
}

// leafEnd is in whole seconds, as certificates are, so that Stale can compare it exactly.
func leafEnd(issued time.Time, cfg config.PKI, ca *x509.Certificate) time.Time {
	if end := issued.Add(cfg.Validity.Truncate(time.Second)); end.Before(ca.NotAfter) {
		return end
	}
	return ca.NotAfter
}

// verify catches a user's CA whose constraints forbid the leaf here, and not as a TLS failure on a node.
func verify(leaf, ca *x509.Certificate, now time.Time) error {
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: leaf.ExtKeyUsage})
	return err
}

func checkDates(cert *x509.Certificate, now time.Time) error {
	if now.Before(cert.NotBefore) {
		return fmt.Errorf("is not valid until %s", cert.NotBefore.Format(time.RFC3339))
	}
	if !now.Before(cert.NotAfter) {
		return fmt.Errorf("expired on %s", cert.NotAfter.Format(time.RFC3339))
	}
	return nil
}
