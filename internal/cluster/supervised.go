package cluster

import (
	"context"
	"crypto/tls"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// These are the steps in which a distro.Supervisor does what slipway otherwise does itself.

// prelude is work between a service's files and its start.
type prelude struct {
	change  plan.Change
	command host.Cmd
}

func (p *planner) beforeStart(m *member, s *node.Service) *prelude {
	switch {
	case s.Parts == nil:
	case p.stage.restores && m.Has(config.Etcd) && !m.Etcd.Joins:
		return &prelude{plan.Change{Action: plan.Create, Subject: "etcd's data", Detail: "from the snapshot"}, p.supervisor.Reset(m.Node)}
	case p.stage.renewal != "":
		return &prelude{plan.Change{Action: plan.Update, Subject: "the node's certificates"}, p.supervisor.Renew(m.Node)}
	case m.serving[s.Name] && m.Has(config.ControlPlane):
		return &prelude{plan.Change{Action: plan.Restart, Subject: "the controller manager and the scheduler"}, p.supervisor.EndControllers(m.Node)}
	}
	return nil
}

// upgradesData reports whether etcd's data may move to a new format as the service starts, even if its other parts then fail.
// That happens once every member has the new release, so only the first of several is safe to roll back.
func (p *planner) upgradesData(d node.Delta) bool {
	if p.supervisor == nil || !d.Service.Is(distro.Etcd) || len(d.Programs) == 0 {
		return false
	}
	r, wanted := p.ledger.read(), artifact.Minor(p.draft.Versions.Kubernetes)
	return r.upgrading() && artifact.Minor(r.Upgrade.Settled.Kubernetes) != wanted &&
		(len(p.draft.With(config.Etcd)) == 1 || artifact.Minor(r.Upgrade.Reached.Kubernetes) == wanted)
}

func (re *restoration) clearStep(m *member) plan.Step {
	return plan.Step{
		ID: nodeStep(m.Name, "restore/data"), Node: m.Name, Summary: "stop the server and set its data aside",
		Changes:    []plan.Change{{Action: plan.Update, Subject: re.traits.DataDir, Detail: "any old data stays there, under another name"}},
		Disruption: "all that was written since the snapshot is undone",
		Run: func(ctx context.Context) error {
			if err := re.installer(m.Name).Stop(ctx, m.service(distro.Kubelet)); err != nil {
				return err
			}
			return re.conn(m.Name).Run(ctx, re.supervisor.Clear())
		},
	}
}

// probeCertificate names a user in no group, who may ask for health and no more.
func (c *Cluster) probeCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	pair, err := c.ownCertificate(pki.ClusterCA)
	if err != nil {
		return nil, err
	}
	certificate, err := pair.TLS()
	return &certificate, err
}

// servedCertificates reads those of the API servers that answer, where the state has none.
func (s *survey) servedCertificates(ctx context.Context) (served []Certificate) {
	for _, name := range s.soundControlPlanes() {
		if s.supervisor == nil {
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
	if secrets := c.ledger.read().Secrets; c.supervisor != nil && secrets != nil {
		return c.supervisor.AgentToken(secrets)
	}
	return ""
}
