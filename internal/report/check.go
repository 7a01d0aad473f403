package report

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/health"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/ops"
)

// Check runs live smoke tests, and hands over each result as it is known.
func Check(ctx context.Context, env *ops.Env, result func(kube.Result)) error {
	if env.Attached != nil {
		return checkAttached(ctx, env, result)
	}
	s, err := observeRecorded(ctx, env)
	if err != nil {
		return err
	}
	api, err := env.Observer().API(s.Inventory)
	if err == nil {
		err = health.Endpoint(ctx, env.Remote, s, s.Before, s.Inventory.APIServer)
	}
	if err != nil {
		result(kube.Result{Name: "api", Detail: err.Error()})
		return context.Cause(ctx)
	}
	result(kube.Result{Name: "api", OK: true, Detail: "the API answers"})

	smoke := kube.Smoke{Image: s.Draft.Versions.Ref(artifact.BusyboxImage, "").Image(), Domain: env.Config.Network.Domain}
	for _, n := range s.Nodes {
		switch {
		case !n.RunsPods():
		case n.Seen == nil:
			result(kube.Result{Name: "machine", Detail: n.Name + " cannot be reached, and is left out of the other checks"})
		default:
			smoke.Nodes = append(smoke.Nodes, n.Name)
		}
	}
	if !env.Spec.Offline && len(smoke.Nodes) > 0 && resolves(ctx, env.Remote.Host(smoke.Nodes[0]), outsideName) {
		smoke.OutsideName = outsideName
	}
	api.Kube().Check(ctx, smoke, result)
	return context.Cause(ctx)
}

// outsideName is one that nodes look up anyway.
const outsideName = "registry.k8s.io"

// resolves reports whether the machine's DNS servers know the name. Behind a proxy they may not, and then neither will pods'.
func resolves(ctx context.Context, machine host.Conn, name string) bool {
	return machine.Run(ctx, host.Command("timeout", "5", "getent", "--service", "dns", "ahostsv4", name+".")) == nil
}

// checkAttached covers the Linux nodes that are Ready, and takes the cluster's domain to be the usual one.
func checkAttached(ctx context.Context, env *ops.Env, result func(kube.Result)) error {
	session, err := env.Attached.LogIn(ctx)
	if err != nil {
		return err
	}
	nodes, err := session.Nodes(ctx)
	if err != nil {
		return err
	}
	result(kube.Result{Name: "api", OK: true, Detail: "the API answers"})

	maps.DeleteFunc(nodes, func(_ string, n *kubeobj.Node) bool {
		return kubeobj.NodeReady(n) != nil || n.Status.NodeInfo.OperatingSystem != "linux"
	})
	if len(nodes) == 0 {
		result(kube.Result{Name: "pods", Detail: "no Linux node is Ready"})
		return nil
	}
	image := artifact.Defaults(artifact.Versions{}).Ref(artifact.BusyboxImage, "").Image()
	session.Check(ctx, kube.Smoke{Nodes: slices.Sorted(maps.Keys(nodes)), Image: image, Domain: env.Config.Network.Domain}, result)
	return context.Cause(ctx)
}
