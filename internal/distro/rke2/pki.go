package rke2

import (
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// PKI implements distro.Distribution.
func (Distribution) PKI() distro.PKIProcedures { return datastorePKI{} }

// datastorePKI is for RKE2's own certificates. It takes slipway's CAs at its first start, and keeps them in etcd from then on.
type datastorePKI struct{}

func (datastorePKI) IssuesCertificates() bool      { return true }
func (datastorePKI) Encryption() distro.Encryption { return secretsEncrypt{} }

func (datastorePKI) AgentToken(secrets *pki.Secrets) string { return agentToken(secrets) }

// BeforeRenewal only stops an agent, which gets new certificates at every start.
func (datastorePKI) BeforeRenewal(n *distro.Node, s *node.Service) *distro.Hook {
	if !isSupervisor(s) {
		return nil
	}
	return &distro.Hook{
		Change: plan.Change{Action: plan.Update, Subject: "the node's certificates"},
		Command: host.Script("rke2 certificate rotate", `systemctl stop -- "$1"
[ "$2" = agent ] || "$3" certificate rotate >&2`, unitName(n), mode(n), binary(n)),
	}
}

func (datastorePKI) CanRotate(kind pki.Kind) error {
	if kind == pki.Encryption {
		return nil
	}
	return fail.Refused.Errorf("RKE2 keeps its CAs and its service account key in its datastore, " +
		"and drops an old one only by force, which slipway does not use").
		Then("slipway certs renew replaces every other certificate; for new CAs, move the workloads to a new cluster")
}
