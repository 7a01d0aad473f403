package record

import (
	"iter"
	"maps"
	"strings"
	"time"

	"slipway/internal/config"
)

// CertificateKey is where State.Certificates holds a node's certificate of that name.
func CertificateKey(node, name string) string { return node + "/" + name }

// CertsExpired reports whether a control plane or an etcd member may hold an expired certificate.
func (s *State) CertsExpired(now time.Time) bool {
	first := s.FirstExpiry(maps.Keys(s.Certificates))
	return !first.IsZero() && !now.Before(first)
}

// FirstExpiry returns the earliest of OldCertsExpireAt and the expiry times of the certificates with those keys.
// It leaves out workers' certificates, and is zero if nothing is left.
func (s *State) FirstExpiry(keys iter.Seq[string]) time.Time {
	first := s.OldCertsExpireAt
	for key := range keys {
		name, _, _ := strings.Cut(key, "/")
		if n := s.Nodes[name]; !n.Has(config.ControlPlane) && !n.Has(config.Etcd) {
			continue
		}
		certificate, err := s.Certificates[key].Certificate()
		if err == nil && (first.IsZero() || certificate.NotAfter.Before(first)) {
			first = certificate.NotAfter
		}
	}
	return first
}
