package cluster

import (
	"context"
	"crypto/tls"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/pki"
)

func (p *planner) beforeStart(m *member, s *node.Service) *distro.Hook {
	var hook *distro.Hook
	if p.stage.restores {
		hook = p.distro.Restore().BeforeStart(m.Node, s)
	}
	if hook == nil && p.stage.renewal != "" {
		hook = p.distro.PKI().BeforeRenewal(m.Node, s)
	}
	if hook == nil && m.serving[s.Name] {
		hook = p.distro.BeforeRestart(m.Node, s)
	}
	return hook
}

// upgradesData reports whether etcd's data may move to a new format as the service starts, even if its other parts then fail.
// That happens once every member has the new release, so only the first of several is safe to roll back.
func (p *planner) upgradesData(d node.Delta) bool {
	if !p.distro.Etcd().SharesRelease() || !d.Service.Is(distro.Etcd) || len(d.Programs) == 0 {
		return false
	}
	r, wanted := p.ledger.read(), artifact.Minor(p.draft.Versions.Kubernetes)
	return r.upgrading() && artifact.Minor(r.Upgrade.Settled.Kubernetes) != wanted &&
		(len(p.draft.With(config.Etcd)) == 1 || artifact.Minor(r.Upgrade.Reached.Kubernetes) == wanted)
}

// servedCertificates reads those of the API servers that answer, where the state has none.
func (s *survey) servedCertificates(ctx context.Context) (served []Certificate) {
	for _, name := range s.soundControlPlanes() {
		if !s.distro.PKI().IssuesCertificates() {
			break
		}
		ctx, cancel := context.WithTimeout(ctx, dialLimit)
		if conn, err := s.conn(name).Dial(ctx, s.apiAt("127.0.0.1")); err == nil {
			// An expired one is the one that matters, and nothing is sent.
			client := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
			if client.HandshakeContext(ctx) == nil {
				leaf := client.ConnectionState().PeerCertificates[0]
				served = append(served, Certificate{Node: name, Name: "apiserver", NotAfter: leaf.NotAfter, due: pki.Due(leaf)})
			}
			_ = conn.Close()
		}
		cancel()
	}
	return served
}

// AgentToken returns the distribution's lasting token for workers, or "" where it has none.
func (c *Cluster) AgentToken() string {
	if secrets := c.ledger.read().Secrets; secrets != nil {
		return c.distro.PKI().AgentToken(secrets)
	}
	return ""
}
