package pki

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"time"

	"slipway/internal/config"
)

// Stale says why have must be issued again to serve req, or returns "" if it need not be.
// A reason holds no times, so that a saved plan stays the same while the clock moves.
func (s *Secrets) Stale(have Pair, req Request, cfg config.PKI, now time.Time) (reason string) {
	if have.Cert == "" || have.Key == "" {
		return "missing"
	}
	leaf, err := have.parse()
	if err != nil {
		return "unreadable"
	}
	cert := leaf.cert
	ca, err := s.CA(req.Signer).Certificate()
	switch {
	case err != nil || !signedBy(cert, ca):
		return "signed by another CA"
	case !sameSet(namesOf(cert), req.names()):
		return "names changed"
	case !slices.Equal(cert.ExtKeyUsage, req.usages()):
		return "usage changed"
	case !sameSubject(cert.Subject, req.subject(cfg.Subject)):
		return "subject changed"
	case algorithmOf(cert.PublicKey) != cfg.Algorithm:
		return "algorithm changed"
	}
	return staleByDate(cert, ca, cfg, now)
}

func staleByDate(cert, ca *x509.Certificate, cfg config.PKI, now time.Time) string {
	issued := cert.NotBefore.Add(backdate)
	switch {
	case !now.Before(cert.NotAfter):
		return "expired"
	case now.Before(cert.NotBefore):
		return "not yet valid"
	case !cert.NotAfter.Equal(leafEnd(issued, cfg, ca)):
		return "validity changed"
	case cert.NotAfter.Equal(ca.NotAfter):
		// A new one would end at the same moment, so renewing would restart components for nothing.
		return ""
	case now.After(Due(cert)):
		return "in the last third of its lifetime"
	}
	return ""
}

// caNotice is ample for a rotation, where a third of a CA's life would be years of warnings.
const caNotice = 365 * 24 * time.Hour

// Due is when a certificate enters the last third of its life; for a CA, at most a year before its end.
func Due(cert *x509.Certificate) time.Time {
	life := cert.NotAfter.Sub(cert.NotBefore)
	if cert.IsCA {
		return cert.NotAfter.Add(-min(life/3, caNotice))
	}
	return cert.NotAfter.Add(-(life - backdate) / 3)
}

func signedBy(cert, ca *x509.Certificate) bool {
	return bytes.Equal(cert.RawIssuer, ca.RawSubject) && cert.CheckSignatureFrom(ca) == nil
}

func namesOf(cert *x509.Certificate) []string {
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

func sameSubject(a, b pkix.Name) bool {
	return a.CommonName == b.CommonName &&
		sameSet(a.Organization, b.Organization) &&
		sameSet(a.OrganizationalUnit, b.OrganizationalUnit) &&
		sameSet(a.Country, b.Country) &&
		sameSet(a.Province, b.Province) &&
		sameSet(a.Locality, b.Locality)
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
