package rke2

import (
	_ "embed"
	"errors"
	"net"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

//go:embed enrol.sh
var enrolScript string

// Joining implements distro.Distribution. An agent takes Kubernetes' own tokens too, which expire.
func (Distribution) Joining(c *distro.Cluster) distro.Joining {
	return distro.Joining{
		Groups: []string{base.JoinGroup},
		Command: func(token, _ string) []string {
			// The endpoints have been joined from hosts and ports.
			address, _, _ := net.SplitHostPort(c.JoinEndpoints()[0])
			return []string{program, "agent", "--server", base.HTTPS(address, supervisorPort), "--token", fullToken(c.Secrets, token)}
		},
		Files: func(request distro.JoinRequest) ([]node.File, error) {
			return base.Enrolment{Script: enrolScript, Paths: []string{nodePath, serverPath, tokenPath}}.Files(c, request, newcomer)
		},
	}
}

func newcomer(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	kernel, kernelErr := base.Host(c, n)
	main, err := supervisor(c, n)
	main.Files = slices.Concat(main.Files, scripts(c), []node.File{registration(n)})
	return slices.Concat([]node.Service{kernel}, images(c, n), []node.Service{main}), errors.Join(kernelErr, err)
}
