// Package health holds the checks that plan, apply and status share: whether a service, a kubelet, a manifest or the endpoint works.
package health

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/record"
	"slipway/internal/remote"
)

// Answers reports whether the service passes its probe, or fails it only because a run that was killed had paused it.
func Answers(ctx context.Context, cluster *remote.Cluster, cfg *config.Cluster, n *model.Node, s *node.Service) bool {
	paused := func(e Election) bool { return node.Paused(ctx, cluster.Host(n.Name), e.Daemon(n)) }
	// A pause may end during the probe, so it is looked for first.
	return slices.ContainsFunc(Elections(cfg, s), paused) || Probe(ctx, cluster.Installer(n.Name), s) == nil
}

// Probe probes the service, and tries once more after a timeout.
// A few lost packets must not make it count as down, for which apply would restart it with no drain and out of turn.
func Probe(ctx context.Context, installer node.Installer, s *node.Service) error {
	err := installer.Probe(ctx, s)
	if errors.Is(err, context.DeadlineExceeded) {
		return installer.Probe(ctx, s)
	}
	return err
}

// KubeletReports returns nil once the node's kubelet has reached the API since it started, and its Node is Ready.
// The Node alone goes on saying Ready for most of a minute after its kubelet has stopped.
func KubeletReports(ctx context.Context, cluster *remote.Cluster, spec *model.Spec, api remote.API, n *model.Node) error {
	started, err := node.Started(ctx, cluster.Host(n.Name), n.Service(distro.Kubelet))
	if err != nil {
		return err
	}
	live, err := api.HeardFrom(ctx, n.Name, started)
	if err != nil {
		return err
	}
	return spec.NodeReady(live)
}

// Manifest returns nil if the manifest's workloads run well on its nodes.
func Manifest(ctx context.Context, api remote.API, m model.Manifest) error {
	var failures []error
	for _, object := range m.Objects {
		failures = append(failures, api.Healthy(ctx, object, m.Nodes))
	}
	return errors.Join(failures...)
}

// ControlPlane calls check on the node's etcd member and API server, as far as it has them.
func ControlPlane(n *model.Node, check func(*node.Service) error) error {
	for _, name := range []string{distro.Etcd, distro.APIServer} {
		s := n.Service(name)
		if s == nil {
			continue
		}
		if err := check(s); err != nil {
			return fail.About(name, err)
		}
	}
	return nil
}

// Endpoint asks the provider's load balancer as a user's kubectl does.
// The user's own may be reachable only inside, so it is asked from the control plane. The nodes' own balancers have probes instead.
func Endpoint(ctx context.Context, cluster *remote.Cluster, s *model.Snapshot, st *record.State, controlPlane string) error {
	address, from := st.Infra.Balancer.Outside, ""
	if address == "" && !s.Draft.HasFirewall {
		address, from = s.Spec.OwnEndpoint(), controlPlane
	}
	if address == "" {
		return nil
	}
	api, err := cluster.Endpoint(address, from)
	if err != nil {
		return err
	}
	return api.Ready(ctx)
}
