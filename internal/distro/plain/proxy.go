package plain

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// proxy takes flags and no configuration file, because a file would make it ignore extraArgs.
func proxy(c *distro.Cluster, n *distro.Node) node.Service {
	id := base.NewIdentity(c, n, distro.Proxy, pki.Request{Signer: pki.ClusterCA, CommonName: "system:kube-proxy", Client: true})
	kubeconfig := id.Kubeconfig("/etc/kubernetes/kube-proxy.conf", c.Endpoint)
	flags := base.ProxyFlags(c, n)
	flags["kubeconfig"], flags["hostname-override"], flags["bind-address"] = kubeconfig.Path, n.Name, n.PrivateAddress
	component := proxyComponent(c, flags)
	script, command := base.SetAsideEmptyChains()
	component.Files = append(id.Files, base.CA(c, pki.ClusterCA), kubeconfig, script)
	component.Settings = []string{base.Exec("ExecStartPre=", command...)}
	after := []string{distro.Kubelet}
	if c.Endpoint == distro.NodeBalancer {
		after = append(after, distro.BalancerService)
	}
	return component.Service(c, n, node.Service{
		After:      after,
		Needs:      []string{distro.APIServer},
		Probe:      "http://127.0.0.1:10256/livez",
		Disruption: "Services keep working; changes to them wait a few seconds on the node",
	})
}

func proxyComponent(c *distro.Cluster, flags config.Args) base.Component {
	return base.Component{
		Name: distro.Proxy, Version: c.Versions.Kubernetes, Description: "Kubernetes Service proxy",
		Flags: flags, Extra: c.Config.Kubernetes.ExtraArgs.KubeProxy,
	}
}
