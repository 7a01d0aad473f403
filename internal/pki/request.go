package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/config"
)

// Request describes a leaf certificate.
type Request struct {
	Signer     Signer
	CommonName string
	// Groups become the subject's O, which Kubernetes reads as the client's groups.
	Groups []string
	// Names are DNS names and IP addresses. Order and duplicates do not matter.
	Names          []string
	Server, Client bool
}

// String describes the request in one line, for plans.
func (r Request) String() string {
	line := "CN=" + r.CommonName
	for _, group := range distinct(r.Groups) {
		line += " O=" + group
	}
	if names := r.names(); len(names) > 0 {
		line += ", for " + strings.Join(names, ", ")
	}
	return line
}

// names returns each name once, spelt as a parsed certificate spells it.
func (r Request) names() []string {
	names := make([]string, len(r.Names))
	for i, name := range r.Names {
		if addr, err := netip.ParseAddr(name); err == nil {
			name = addr.Unmap().WithZone("").String()
		}
		names[i] = strings.ToLower(name)
	}
	return distinct(names)
}

func (r Request) subject(parts config.Subject) pkix.Name {
	if r.Client {
		// The user's organization would make every client a member of a group of that name.
		return subject(r.CommonName, parts, r.Groups...)
	}
	return subject(r.CommonName, parts, append([]string{parts.Organization}, r.Groups...)...)
}

func (r Request) usages() (usages []x509.ExtKeyUsage) {
	if r.Server {
		usages = append(usages, x509.ExtKeyUsageServerAuth)
	}
	if r.Client {
		usages = append(usages, x509.ExtKeyUsageClientAuth)
	}
	return usages
}

func subject(commonName string, parts config.Subject, organizations ...string) pkix.Name {
	return pkix.Name{
		CommonName:         commonName,
		Organization:       distinct(organizations),
		OrganizationalUnit: distinct([]string{parts.Unit}),
		Country:            distinct([]string{parts.Country}),
		Province:           distinct([]string{parts.Province}),
		Locality:           distinct([]string{parts.Locality}),
	}
}

// distinct drops empty and repeated values, and keeps the order.
func distinct(values []string) (out []string) {
	for _, value := range values {
		if value != "" && !slices.Contains(out, value) {
			out = append(out, value)
		}
	}
	return out
}
