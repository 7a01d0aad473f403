package distro

import (
	"slipway/internal/node"
	"slipway/internal/pki"
)

// PKIProcedures say who issues certificates and holds keys.
type PKIProcedures interface {
	// IssuesCertificates reports whether the distribution issues the nodes' certificates itself,
	// from CAs that it keeps in etcd's data.
	IssuesCertificates() bool
	// BeforeRenewal returns what has the service's next start issue its certificates again, or nil.
	BeforeRenewal(n *Node, s *node.Service) *Hook
	// CanRotate says why keys of that kind cannot be rotated, or returns nil.
	CanRotate(kind pki.Kind) error
	// Encryption is nil where slipway holds the key that encrypts Secrets.
	Encryption() Encryption
	// AgentToken returns the token with which any number of workers can join for good, or "".
	AgentToken(secrets *pki.Secrets) string
}
