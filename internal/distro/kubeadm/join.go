package kubeadm

import (
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

// Joining implements distro.Distribution.
func (Distribution) Joining(c *distro.Cluster) distro.Joining {
	return distro.Joining{
		Groups: []string{base.JoinGroup, "system:bootstrappers:kubeadm:default-node-token"},
		Command: func(token, pin string) []string {
			return []string{"kubeadm", "join", c.JoinEndpoints()[0], "--token", token, "--discovery-token-ca-cert-hash", pin}
		},
		Files: func(request distro.JoinRequest) ([]node.File, error) {
			return base.JoinFiles(c, request, base.Newcomer)
		},
	}
}
