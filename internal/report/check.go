package report

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/url"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/remote"
	"slipway/internal/smoke"
	"slipway/internal/wait"
)

// outsideName is one that nodes look up anyway.
const outsideName = "registry.k8s.io"

// seeStatus is the advice for the failures that status looks into.
const seeStatus = "run `slipway status`, which gives the cause"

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
		result(kube.Result{Name: "api", Detail: err.Error(), Next: seeStatus})
		return context.Cause(ctx)
	}
	result(kube.Result{Name: "api", OK: true, Detail: "the API answers"})

	// With such a fault, whatever pods go on to show would only follow from it.
	if err := networkFaults(s.Nodes); err != nil {
		result(smoke.Outcome("network", "", err))
		return context.Cause(ctx)
	}
	cluster := smokeCluster(env, s, api)
	for _, n := range s.Nodes {
		switch {
		case !n.RunsPods():
		case n.Seen == nil:
			result(kube.Result{Name: "machine", Detail: n.Name + " cannot be reached, and is left out of the other checks", Next: seeStatus})
		default:
			cluster.Nodes = append(cluster.Nodes, smokeNode(env, s, n))
		}
	}
	if len(cluster.Nodes) > 0 {
		smoke.Run(ctx, api.Kube(), cluster, result)
	}
	return context.Cause(ctx)
}

func networkFaults(nodes []*model.Node) error {
	var failures []error
	for _, n := range nodes {
		for _, fault := range liveFaults(n) {
			failures = append(failures, fail.About(n.Name, fault))
		}
	}
	return wait.Few(failures)
}

// smokeCluster describes the cluster to package smoke. The caller adds the nodes.
func smokeCluster(env *ops.Env, s *model.Snapshot, api remote.API) smoke.Cluster {
	cluster := smoke.Cluster{
		Image: s.Draft.Versions.Ref(artifact.BusyboxImage, "").Image(), Domain: env.Config.Network.Domain,
		DNSHasDrifted: func(ctx context.Context) bool { return dnsHasDrifted(ctx, api, s.Manifests) },
	}
	if env.Config.Network.CNI == config.CNIBuiltin {
		cluster.TunnelPort = base.TunnelPort
	}
	if proxy := env.Config.Proxy; proxy != nil {
		if u, err := url.Parse(proxy.URL); err == nil {
			schemePort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
			cluster.OutsideServers = append(cluster.OutsideServers, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), schemePort)))
		}
	}
	if !env.Spec.Offline {
		cluster.OutsideName = outsideName
		cluster.OutsideServers = append(cluster.OutsideServers, outsideName+":443")
	}
	return cluster
}

func smokeNode(env *ops.Env, s *model.Snapshot, n *model.Node) smoke.Node {
	link, _ := n.Facts.LinkWith(n.PrivateAddress)
	return smoke.Node{
		Name: n.Name, Machine: env.Remote.Host(n.Name), NotReady: kubeobj.NodeReady(s.Inventory.APINodes[n.Name]) != nil,
		Address: n.PrivateAddress, Link: link.Name, MTU: link.MTU, TunnelAddress: n.PodRange.Addr().String(),
		KubeletUnit: n.Service(distro.Kubelet).Unit,
	}
}

func dnsHasDrifted(ctx context.Context, api remote.API, manifests []model.Manifest) bool {
	hasDrifted := func(object kubeobj.Object) bool {
		changes, err := api.Drift(ctx, object)
		return err == nil && len(changes) > 0
	}
	return slices.ContainsFunc(manifests, func(m model.Manifest) bool {
		return m.Name == "coredns" && !m.Watched && slices.ContainsFunc(m.Objects, hasDrifted)
	})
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

	image := artifact.Defaults(artifact.Versions{}).Ref(artifact.BusyboxImage, "").Image()
	cluster := smoke.Cluster{Image: image, Domain: env.Config.Network.Domain}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if n := nodes[name]; kubeobj.NodeReady(n) == nil && n.Status.NodeInfo.OperatingSystem == "linux" {
			cluster.Nodes = append(cluster.Nodes, smoke.Node{Name: name})
		}
	}
	if len(cluster.Nodes) == 0 {
		result(kube.Result{Name: "pods", Detail: "no Linux node is Ready", Next: "see why with `kubectl describe nodes`"})
		return nil
	}
	smoke.Run(ctx, session.Client, cluster, result)
	return context.Cause(ctx)
}
