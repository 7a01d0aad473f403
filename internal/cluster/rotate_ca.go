package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/kube"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

func (p *planner) caSteps() []plan.Step {
	secrets := p.draft.Secrets
	switch old := &secrets.Rotation.Other; secrets.Rotation.Stage {
	case pki.Trust:
		if secrets.Advance().Bridges == "" {
			return inSequence(p.servedStep(), p.publishedStep(), p.ownPodsStep())
		}
		return inSequence(p.servedStep(), p.publishedStep())
	case pki.Switch:
		return []plan.Step{p.servedStep()}
	default:
		return inSequence(p.servedStep(), p.publishedStep(), p.withdrawStep(old), p.ownPodsStep())
	}
}

// servedStep goes by handshakes, since a file on disk does not say what a process has loaded.
func (p *planner) servedStep() plan.Step {
	return plan.Step{
		ID: "cluster/served", Summary: "check the CAs that each node serves and accepts",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "API servers, etcd members and kubelets"}},
		Next:    p.again("restart that service, and look for a flag or setting that gives it other certificates"),
		Run: func(ctx context.Context) error {
			return p.withAPI(ctx, "every node to use the stage's CAs", func(ctx context.Context, client api) error {
				live, err := client.Nodes(ctx)
				if err != nil {
					return err
				}
				return each(p.members, func(m *member) error { return m.named(p.checkServed(ctx, m, live[m.Name])) })
			})
		},
	}
}

func (p *planner) checkServed(ctx context.Context, m *member, live *kube.Node) error {
	var problems []error
	check := func(what string, port int, signer pki.Signer) {
		ctx, cancel := context.WithTimeout(ctx, dialLimit)
		defer cancel()
		conn, err := p.conn(m.Name).Dial(ctx, net.JoinHostPort(m.PrivateAddress, strconv.Itoa(port)))
		if err == nil {
			err = p.draft.Secrets.CheckServer(ctx, conn, signer)
			_ = conn.Close()
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", what, err))
		}
	}
	if m.Has(config.Etcd) {
		check("etcd", distro.EtcdClientPort, pki.EtcdCA)
		check("etcd's peer port", distro.EtcdPeerPort, pki.EtcdCA)
	}
	if m.Has(config.ControlPlane) {
		check("the API server", p.config.Kubernetes.API.Port, pki.ClusterCA)
	}
	if m.RunsPods() {
		if live == nil {
			return errors.New("it has no Node")
		}
		check("the kubelet", int(live.Status.DaemonEndpoints.KubeletEndpoint.Port), pki.ClusterCA)
	}
	return errors.Join(problems...)
}

// publishedStep makes sure that a pod which starts from now on trusts the new CA.
func (p *planner) publishedStep() plan.Step {
	known := p.draft.Secrets.Trusted(pki.ClusterCA)
	return plan.Step{
		ID: "cluster/root-ca", Summary: "wait for every namespace to offer pods the new CA",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "ConfigMaps kube-root-ca.crt"}},
		Next:    p.again("see the controller manager's log"),
		Run: func(ctx context.Context) error {
			return p.withAPI(ctx, "kube-root-ca.crt", func(ctx context.Context, client api) error { return client.Publishes(ctx, known) })
		},
	}
}

// withdrawStep is needed because API servers only ever add to this ConfigMap.
func (p *planner) withdrawStep(old *pki.Secrets) plan.Step {
	return plan.Step{
		ID: "cluster/extensions", Summary: "stop aggregated APIs from accepting the old CAs",
		Changes: []plan.Change{{Action: plan.Update, Subject: "ConfigMap kube-system/extension-apiserver-authentication"}},
		Next:    p.again("see slipway status"),
		Run: func(ctx context.Context) error {
			return p.withAPI(ctx, "the old CAs to be withdrawn", func(ctx context.Context, client api) error {
				return client.WithdrawCAs(ctx, old.Cluster.Cert+old.FrontProxy.Cert)
			})
		},
	}
}

// ownPodsStep restarts slipway's workloads, which read the CA only when they start.
func (p *planner) ownPodsStep() plan.Step {
	mark := fmt.Sprintf("%.8x", sha256.Sum256([]byte(p.draft.Secrets.Trusted(pki.ClusterCA))))
	return plan.Step{
		ID: "addon/restart", Summary: "restart slipway's own pods on the new CA",
		Changes:    []plan.Change{{Action: plan.Restart, Subject: "the Deployments and DaemonSets that slipway applies"}},
		Disruption: "their pods are replaced one at a time",
		Next:       p.again("see slipway status"),
		Run: func(ctx context.Context) error {
			manifests, err := p.manifests()
			if err != nil {
				return err
			}
			for _, m := range manifests {
				if err := p.withAPI(ctx, m.Title+" to restart", func(ctx context.Context, client api) error {
					for _, object := range m.objects {
						if err := client.Restart(ctx, object, mark); err != nil {
							return err
						}
					}
					if p.config.Network.CNI == config.CNINone {
						return nil // no pod can run until the user brings a network
					}
					return m.healthy(ctx, client.API)
				}); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (c *Cluster) caWarnings(ctx context.Context, switched *pki.Secrets) []string {
	warnings := []string{"every kubeconfig, exported certificate, join command and user data made before this stops working; " +
		"afterwards run slipway kubeconfig, and make the others again"}
	if old, err := switched.Rotation.Other.Cluster.Certificate(); err == nil && switched.Bridges != "" && c.options.Now().Before(old.NotAfter) {
		warnings = append(warnings, "running pods go on trusting the old CA, and reach the API through it until it ends on "+
			old.NotAfter.Format(time.DateOnly)+"; restart them before then")
	} else {
		warnings = append(warnings, "the old CA cannot vouch for the new, so running pods lose the API at the switch; restart every pod that uses it")
	}
	return append(warnings, c.strangerWarnings(ctx, "they lose the cluster and must join again")...)
}
