package plain

import (
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

// Joining implements distro.Distribution.
func (Distribution) Joining(c *distro.Cluster) distro.Joining {
	return distro.Joining{
		Groups: []string{base.JoinGroup},
		Files: func(request distro.JoinRequest) ([]node.File, error) {
			return base.JoinFiles(c, request, newcomer)
		},
	}
}

// newcomerAccess lets kube-proxy use its kubelet's certificate. That grants a node nothing new:
// every adopted one holds kube-proxy's own.
func newcomerAccess() string {
	return base.Binding("slipway:node-proxier", "system:node-proxier", "Group", "system:nodes")
}

func newcomer(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	services, err := base.Newcomer(c, n)
	flags := base.ProxyFlags(c, n)
	flags["kubeconfig"] = base.KubeletKubeconfig
	component := proxyComponent(c, flags)
	component.Expanded = " --hostname-override=${NAME} --bind-address=${ADDRESS}"
	return append(services, component.Service(c, n, node.Service{})), err
}
