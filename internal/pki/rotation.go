package pki

import (
	"slices"
	"time"

	"slipway/internal/config"
)

// Kind says which keys a rotation replaces.
type Kind string

// The kinds, as the command line spells them.
const (
	CAs            Kind = "ca"
	ServiceAccount Kind = "service-account"
	Encryption     Kind = "encryption-key"
)

// Stage is how far a rotation has come. Each must reach every node before the next begins.
type Stage string

// The stages, in order.
const (
	// Trust uses the old key, and accepts both.
	Trust Stage = "trust"
	// Switch uses the new key, and accepts both.
	Switch Stage = "switch"
	// Drop accepts only the new key.
	Drop Stage = "drop"
)

// Rotation is a replacement of keys that has not finished.
type Rotation struct {
	Kind  Kind  `json:"kind"`
	Stage Stage `json:"stage"`
	// Other holds the keys of that kind that are not in use: the new ones until the switch, then the old.
	Other Secrets `json:"other"`
}

// Rotate makes new keys, and returns the secrets at the first stage. CAs come from cfg where it names them.
func (s *Secrets) Rotate(kind Kind, cfg config.PKI, now time.Time) (_ *Secrets, err error) {
	var other Secrets
	switch kind {
	case CAs:
		other, err = s.successors(cfg, now)
	case ServiceAccount:
		other.ServiceAccountKey, other.ServiceAccountPublic, err = newServiceAccountKey(cfg.Algorithm)
	case Encryption:
		other.EncryptionKey = newEncryptionKey()
	}
	if err != nil {
		return nil, err
	}
	next := *s
	next.Rotation = &Rotation{kind, Trust, other}
	return &next, nil
}

// Advance returns the secrets at the next stage of their rotation. After the last, they have none.
func (s *Secrets) Advance() *Secrets {
	next := *s
	rotation := *s.Rotation
	next.Rotation = &rotation
	switch rotation.Stage {
	case Trust:
		rotation.Stage = Switch
		next.exchange(rotation.Kind, &rotation.Other)
	case Switch:
		rotation.Stage = Drop
		if rotation.Kind == Encryption {
			next.RetiredKeys = distinct(slices.Concat(s.RetiredKeys, s.DecryptOnlyKeys, []string{rotation.Other.EncryptionKey}))
			next.DecryptOnlyKeys = nil
		}
	case Drop:
		next.Rotation = nil
	}
	return &next
}

// Abandon ends a rotation of keys other than CAs where it stands. The key in use stays, and every Secret still reads.
func (s *Secrets) Abandon() *Secrets {
	next := *s
	next.Rotation = nil
	if s.Rotation.Kind == Encryption && s.Rotation.Stage == Switch {
		next.DecryptOnlyKeys = s.EncryptionKeys()[1:]
	}
	return &next
}

func (s *Secrets) exchange(kind Kind, other *Secrets) {
	switch kind {
	case CAs:
		swap(&s.Cluster, &other.Cluster)
		swap(&s.Etcd, &other.Etcd)
		swap(&s.FrontProxy, &other.FrontProxy)
		swap(&s.Bridges, &other.Bridges)
	case ServiceAccount:
		swap(&s.ServiceAccountKey, &other.ServiceAccountKey)
		swap(&s.ServiceAccountPublic, &other.ServiceAccountPublic)
	case Encryption:
		swap(&s.EncryptionKey, &other.EncryptionKey)
	}
}

func swap[T any](a, b *T) { *a, *b = *b, *a }

// accepted holds the keys that are accepted beside those in use.
func (s *Secrets) accepted() *Secrets {
	if s.Rotation == nil || s.Rotation.Stage == Drop {
		return &Secrets{}
	}
	return &s.Rotation.Other
}

// Trusted returns the CA certificates to trust, in PEM. The one that signs is first, where kubeadm looks for it.
func (s *Secrets) Trusted(signer Signer) string {
	return s.CA(signer).Cert + s.accepted().CA(signer).Cert
}

// Known returns the trusted CAs, and any that is being dropped and that some node may still hold.
func (s *Secrets) Known(signer Signer) string {
	if s.Rotation == nil {
		return s.CA(signer).Cert
	}
	return s.CA(signer).Cert + s.Rotation.Other.CA(signer).Cert
}

// TokenVerifiers returns the public keys whose service account tokens are accepted, in PEM.
func (s *Secrets) TokenVerifiers() string {
	return s.ServiceAccountPublic + s.accepted().ServiceAccountPublic
}

// EncryptionKeys returns the key that encrypts Secrets, and then those that only decrypt.
func (s *Secrets) EncryptionKeys() []string {
	return distinct(append([]string{s.EncryptionKey, s.accepted().EncryptionKey}, s.DecryptOnlyKeys...))
}

// Restoring returns secrets that can also read Secrets from any older snapshot: one under a retired key,
// or under a key of the backups' own secrets. The next rotation of the encryption key retires those again.
func (s *Secrets) Restoring(backups ...*Secrets) *Secrets {
	next := *s
	keys := slices.Concat(s.DecryptOnlyKeys, s.RetiredKeys)
	for _, backup := range backups {
		keys = append(keys, backup.EncryptionKeys()...)
	}
	next.DecryptOnlyKeys = slices.DeleteFunc(distinct(keys), func(key string) bool { return key == s.EncryptionKey })
	return &next
}
