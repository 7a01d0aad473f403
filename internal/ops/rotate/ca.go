package rotate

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
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/remote"
	"slipway/internal/rollout"
	"slipway/internal/wait"
)

const handshakeLimit = 5 * time.Second

// afterCAs returns the steps that follow one stage of a rotation of the CAs.
func (s stageSteps) afterCAs() []plan.Step {
	secrets := s.Draft.Secrets
	switch secrets.Rotation.Stage {
	case pki.Trust:
		if secrets.Advance().Bridges == "" {
			// The old CA cannot sign the new one, so pods must learn of that before the switch.
			return plan.Sequence(s.servedStep(), s.publishedStep(), s.ownPodsStep())
		}
		return plan.Sequence(s.servedStep(), s.publishedStep())
	case pki.Switch:
		return []plan.Step{s.servedStep()}
	}
	return plan.Sequence(s.servedStep(), s.publishedStep(), s.withdrawStep(&secrets.Rotation.Other), s.ownPodsStep())
}

// servedStep checks by handshakes which CAs are in use, since a file on disk does not say what a process has loaded.
func (s stageSteps) servedStep() plan.Step {
	return plan.Step{
		ID: "cluster/served", Summary: "check the CAs that each node serves and accepts", Phase: plan.Verifying,
		Changes: []plan.Change{{Action: plan.Verify, Subject: "API servers, etcd members and kubelets"}},
		Next:    again("restart that service, and look for a flag or setting that gives it other certificates", pki.CAs),
		Run: func(ctx context.Context) error {
			return s.withAPI(ctx, "every node to use the stage's CAs", func(ctx context.Context, server remote.Server) error {
				live, err := server.Nodes(ctx)
				if err != nil {
					return err
				}
				return wait.All(s.Nodes, func(n *model.Node) error { return fail.About(n.Name, s.checkServed(ctx, n, live[n.Name])) })
			})
		},
	}
}

func (s stageSteps) checkServed(ctx context.Context, n *model.Node, live *kubeobj.Node) error {
	var problems []error
	check := func(what string, port int, signer pki.Signer) {
		problems = append(problems, fail.About(what, s.handshake(ctx, n, port, signer)))
	}
	if n.Has(config.Etcd) {
		check("etcd", distro.EtcdClientPort, pki.EtcdCA)
		check("etcd's peer port", distro.EtcdPeerPort, pki.EtcdCA)
	}
	if n.Has(config.ControlPlane) {
		check("the API server", s.env.Config.Kubernetes.API.Port, pki.ClusterCA)
	}
	if n.RunsPods() {
		if live == nil {
			return errors.New("it has no Node")
		}
		check("the kubelet", int(live.Status.DaemonEndpoints.KubeletEndpoint.Port), pki.ClusterCA)
	}
	return errors.Join(problems...)
}

func (s stageSteps) handshake(ctx context.Context, n *model.Node, port int, signer pki.Signer) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	conn, err := s.env.Remote.Host(n.Name).Dial(ctx, net.JoinHostPort(n.PrivateAddress, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return s.Draft.Secrets.CheckServer(ctx, conn, signer)
}

// publishedStep makes sure that a pod which starts from now on trusts the new CA.
func (s stageSteps) publishedStep() plan.Step {
	trusted := s.Draft.Secrets.Trusted(pki.ClusterCA)
	return plan.Step{
		ID: "cluster/root-ca", Summary: "wait for every namespace to offer pods the new CA", Phase: plan.Verifying,
		Changes: []plan.Change{{Action: plan.Verify, Subject: "ConfigMaps kube-root-ca.crt"}},
		Next:    again("see the controller manager's log", pki.CAs),
		Run: func(ctx context.Context) error {
			return s.withAPI(ctx, "kube-root-ca.crt", func(ctx context.Context, server remote.Server) error {
				return server.Publishes(ctx, trusted)
			})
		},
	}
}

// withdrawStep takes the old CAs out of the ConfigMap that aggregated APIs read. API servers only ever add to it.
func (s stageSteps) withdrawStep(old *pki.Secrets) plan.Step {
	return plan.Step{
		ID: "cluster/extensions", Summary: "stop aggregated APIs from accepting the old CAs",
		Changes: []plan.Change{{Action: plan.Update, Subject: "ConfigMap kube-system/extension-apiserver-authentication"}},
		Next:    again("see slipway status", pki.CAs),
		Run: func(ctx context.Context) error {
			return s.withAPI(ctx, "the old CAs to be withdrawn", func(ctx context.Context, server remote.Server) error {
				return server.WithdrawCAs(ctx, old.Cluster.Cert+old.FrontProxy.Cert)
			})
		},
	}
}

// ownPodsStep restarts slipway's workloads, which read the CA only when they start.
func (s stageSteps) ownPodsStep() plan.Step {
	return plan.Step{
		ID: "addon/restart", Summary: "restart slipway's own pods on the new CA",
		Changes:    []plan.Change{{Action: plan.Restart, Subject: "the Deployments and DaemonSets that slipway applies"}},
		Disruption: "their pods are replaced one at a time",
		Next:       again("see slipway status", pki.CAs),
		Run: func(ctx context.Context) error {
			for _, m := range s.Manifests {
				restart := func(ctx context.Context, server remote.Server) error { return s.restartPods(ctx, server, m) }
				if err := s.withAPI(ctx, m.Title+" to restart", restart); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (s stageSteps) restartPods(ctx context.Context, api remote.API, m model.Manifest) error {
	mark := fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.Draft.Secrets.Trusted(pki.ClusterCA))))
	for _, object := range m.Objects {
		if err := api.Restart(ctx, object, mark); err != nil {
			return err
		}
	}
	if s.env.Config.Network.CNI == config.CNINone {
		// No pod can run until the user brings a network.
		return nil
	}
	return rollout.RolledOut(ctx, api, m)
}

func caWarnings(s *shape, switched *pki.Secrets) []string {
	pods := "the old CA cannot sign the new one, so running pods lose the API at the switch; restart every pod that uses it"
	old, err := switched.Rotation.Other.Cluster.Certificate()
	if err == nil && switched.Bridges != "" && s.inv.Now.Before(old.NotAfter) {
		pods = "running pods go on trusting the old CA, and reach the API through it until it ends on " +
			old.NotAfter.Format(time.DateOnly) + "; restart them before then"
	}
	const credentials = "every kubeconfig, exported certificate, join command and user data made before this stops working; " +
		"afterwards run slipway kubeconfig, and make the others again"
	return append([]string{credentials, pods}, s.unmanagedWarnings("they lose the cluster and must join again")...)
}
