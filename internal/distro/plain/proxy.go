package plain

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

const proxyService = "kube-proxy"

// proxy takes flags and no configuration file, because a file would make it ignore extraArgs.
func proxy(c *distro.Cluster, n *distro.Node) node.Service {
	id := base.NewIdentity(c, n, "kube-proxy", pki.Request{Signer: pki.ClusterCA, CommonName: "system:kube-proxy", Client: true})
	kubeconfig := id.Kubeconfig("/etc/kubernetes/kube-proxy.conf", c.Endpoint)
	flags := config.Args{
		"kubeconfig":        kubeconfig.Path,
		"hostname-override": n.Name,
		"bind-address":      n.PrivateAddress,
		"cluster-cidr":      c.Config.Network.Pods.String(),
		"proxy-mode":        base.ProxyMode(n),
	}
	if n.Facts.Container {
		// Connection tracking is tuned by whoever owns the kernel.
		flags["conntrack-max-per-core"] = "0"
		flags["conntrack-tcp-timeout-established"], flags["conntrack-tcp-timeout-close-wait"] = "0s", "0s"
	}
	return component{
		name: proxyService, version: c.Versions.Kubernetes, description: "Kubernetes Service proxy",
		flags: base.WithGates(flags, c.Config.Kubernetes.FeatureGates), extra: c.Config.Kubernetes.ExtraArgs.KubeProxy,
		files: append(id.Files, base.CA(c, pki.ClusterCA), kubeconfig),
	}.service(c, n, node.Service{
		After:      []string{distro.Kubelet},
		Probe:      "http://127.0.0.1:10256/livez",
		Disruption: "Services keep working; changes to them wait a few seconds on the node",
	})
}
