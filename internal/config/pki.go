package config

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// PKI shapes the certificates that slipway issues.
type PKI struct {
	Algorithm string   `json:"algorithm,omitempty" jsonschema:"enum=ecdsa-p256,enum=rsa-2048,enum=rsa-4096,default=ecdsa-p256" jsonschema_description:"The kind of key that slipway generates."`
	Validity  Duration `json:"validity,omitzero" jsonschema:"default=8760h" jsonschema_description:"How long a leaf certificate lasts, in h, m and s; at least 1m."`
	Subject   Subject  `json:"subject,omitzero" jsonschema_description:"The optional parts of certificates' subjects, each up to 64 characters."`
	CA        *CA      `json:"ca,omitempty" jsonschema_description:"Your own cluster CA, which may be an intermediate."`
}

// Subject holds the optional parts of every certificate's subject.
type Subject struct {
	Country      string `json:"country,omitempty" jsonschema_description:"C: a two-letter country code."`
	Province     string `json:"province,omitempty" jsonschema_description:"ST: the state or province."`
	Locality     string `json:"locality,omitempty" jsonschema_description:"L: the town."`
	Organization string `json:"organization,omitempty" jsonschema_description:"O: the organization. Kubernetes reads it as a group, so it must not start with system:"`
	Unit         string `json:"unit,omitempty" jsonschema_description:"OU: the organizational unit."`
}

// CA is the user's own cluster CA, with optional etcd and front-proxy CAs.
type CA struct {
	Cert       Secret   `json:"cert" jsonschema:"required" jsonschema_description:"The cluster CA's PEM certificate."`
	Key        Secret   `json:"key" jsonschema:"required" jsonschema_description:"The cluster CA's PEM key."`
	Etcd       *KeyPair `json:"etcd,omitempty" jsonschema_description:"The CA for etcd. Generated when left out."`
	FrontProxy *KeyPair `json:"frontProxy,omitempty" jsonschema_description:"The CA for API aggregation. Generated when left out."`
}

// KeyPair is a PEM certificate and its key.
type KeyPair struct {
	Cert Secret `json:"cert" jsonschema:"required" jsonschema_description:"The PEM certificate."`
	Key  Secret `json:"key" jsonschema:"required" jsonschema_description:"The PEM key."`
}

// maxSubjectPart is RFC 5280's bound on an organization or unit.
const maxSubjectPart = 64

var countryPattern = regexp.MustCompile(`^([A-Za-z]{2})?$`)

func (p *PKI) check(r *report, dir string) {
	if p.Validity.Duration < time.Minute {
		r.reject("pki.validity", "%s is too short; use at least 1m", p.Validity)
	}
	p.Subject.check(r)
	for _, s := range p.secrets() {
		s.check(r, s.path, dir)
	}
}

func (s *Subject) check(r *report) {
	if !countryPattern.MatchString(s.Country) {
		r.reject("pki.subject.country", "%s is not a two-letter country code, such as US", quote(s.Country))
	}
	s.Country = strings.ToUpper(s.Country)
	if strings.HasPrefix(s.Organization, "system:") {
		r.reject("pki.subject.organization", "Kubernetes reads this as a group, so %s would grant its rights to certificates; use another name", quote(s.Organization))
	}
	for key, value := range map[string]string{
		"province": s.Province, "locality": s.Locality, "organization": s.Organization, "unit": s.Unit,
	} {
		if hasControl(value) || utf8.RuneCountInString(value) > maxSubjectPart {
			r.reject(field("pki.subject", key), "must be one line of at most %d characters", maxSubjectPart)
		}
	}
}

func (p *PKI) secrets() []secretAt {
	ca := p.CA
	if ca == nil {
		return nil
	}
	all := []secretAt{{"pki.ca.cert", &ca.Cert}, {"pki.ca.key", &ca.Key}}
	if pair := ca.Etcd; pair != nil {
		all = append(all, secretAt{"pki.ca.etcd.cert", &pair.Cert}, secretAt{"pki.ca.etcd.key", &pair.Key})
	}
	if pair := ca.FrontProxy; pair != nil {
		all = append(all, secretAt{"pki.ca.frontProxy.cert", &pair.Cert}, secretAt{"pki.ca.frontProxy.key", &pair.Key})
	}
	return all
}
