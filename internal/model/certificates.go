package model

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// PendingCertificate is a certificate that a stage must issue.
type PendingCertificate struct {
	Request pki.Request
	Reason  string

	// terms are the request and its CA. A later stage with the same terms keeps this certificate.
	terms string
	// placeholder stands in for it in files. It differs each time that the certificate is issued, so those show as changed.
	placeholder string
}

// certificate returns the pair to put in a node's files. If that is not issued yet, it returns a placeholder,
// and the certificate that the stage must issue.
func (d *Draft) certificate(key string, request pki.Request) (pki.Pair, *PendingCertificate) {
	terms := request.String() + d.Secrets.CA(request.Signer).Cert
	earlier, promised := d.promised[key]
	if promised && earlier.terms == terms {
		return pki.Pair{Cert: earlier.placeholder, Key: earlier.placeholder}, nil
	}
	saved, reason := d.state.Certificates[key], "missing"
	if d.state.Secrets != nil {
		reason = cmp.Or(d.state.Secrets.Stale(saved, request, d.Config.PKI, d.now), d.renewal(key))
	}
	if reason == "" && !promised {
		return saved, nil
	}
	placeholder := earlier.placeholder + plan.Unknown
	pending := &PendingCertificate{Request: request, Reason: cmp.Or(reason, "names changed"), terms: terms, placeholder: placeholder}
	return pki.Pair{Cert: placeholder, Key: placeholder}, pending
}

// renewal returns a reason to issue the certificate again even if it is still good, or "".
func (d *Draft) renewal(key string) string {
	name, _, _ := strings.Cut(key, "/")
	if d.state.Nodes[name].Missed.Renewal {
		return missedRenewal
	}
	return d.stage.Renewal
}

// PendingCertificates returns the certificates that the stage must issue for all nodes, by their keys in the state.
func (s *Snapshot) PendingCertificates() map[string]PendingCertificate {
	all := map[string]PendingCertificate{}
	for _, n := range s.Nodes {
		maps.Copy(all, n.Certificates)
	}
	return all
}

// OldCertsExpireAt returns when the first of the certificates that the stage replaces expires.
// The state keeps that time in its field of the same name.
func (s *Snapshot) OldCertsExpireAt(st *record.State) time.Time {
	return st.FirstExpiry(maps.Keys(s.PendingCertificates()))
}

// CertsExpired reports whether a control plane or an etcd member may hold an expired certificate that the stage replaces.
// Such a service can still look healthy, on connections made earlier, but a peer that restarts cannot reach it.
func (s *Snapshot) CertsExpired() bool {
	first := s.OldCertsExpireAt(s.Before)
	return !s.Predicted && !first.IsZero() && !s.Inventory.Now.Before(first)
}
