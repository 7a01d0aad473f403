// Package acme is a toy distribution: upstream's programs under systemd, with no kube-proxy and with an agent of its own.
// It has only the flags that the simulator reads, so it would not run on a real machine.
package acme

import (
	"errors"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// Distribution implements distro.Distribution.
type Distribution struct{ base.Defaults }

// Services implements distro.Distribution.
func (Distribution) Services(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	var services []node.Service
	if n.Has(config.Etcd) {
		services = append(services, base.Etcd(c, n))
	}
	if n.Has(config.ControlPlane) {
		services = append(services, controlPlane(c, n)...)
	}
	if n.RunsPods() {
		runtime, runtimeErr := base.Runtime(c, n)
		kubelet, kubeletErr := base.Kubelet(c, n)
		if err := errors.Join(runtimeErr, kubeletErr); err != nil {
			return nil, err
		}
		services = slices.Concat(services, runtime, []node.Service{kubelet}, base.Balancer(c, n), []node.Service{agent(c)})
	}
	return base.WithPoolFiles(c, n, services)
}

func controlPlane(c *distro.Cluster, n *distro.Node) []node.Service {
	version, keys := c.Versions.Kubernetes, base.NewAPIServerKeys(c, n)
	apiServer := base.Component{
		Name: distro.APIServer, Version: version, Files: keys.Files, Extra: base.APIServerExtraArgs(c),
		Flags: config.Args{"etcd-servers": strings.Join(base.EtcdServers(c, n), ",")},
	}
	controllers := base.Component{
		Name: distro.ControllerManager, Version: version,
		Files: append(base.Signing(c), base.CA(c, pki.ClusterCA), base.ServiceAccountKey(c)),
	}
	scheduler := base.Component{Name: distro.Scheduler, Version: version}
	return []node.Service{
		apiServer.Service(c, n, base.APIServerRole(c)),
		controllers.Service(c, n, base.LeaderElectedRole(base.ControllerManagerPort)),
		scheduler.Service(c, n, base.LeaderElectedRole(base.SchedulerPort)),
	}
}

// agent is a service that the planner has never heard of.
func agent(c *distro.Cluster) node.Service {
	unit := base.Unit{Name: "acme-agent.service", Description: "Acme's agent", Settings: base.Once(base.Exec("ExecStart=", "/bin/true"))}
	return node.Service{
		Name: "acme-agent", Title: "Acme's agent", Unit: unit.Name,
		Files: []node.File{unit.File(), node.Text("/etc/acme/version", c.Versions.Kubernetes)},
		After: []string{distro.Kubelet}, Needs: []string{distro.APIServer},
	}
}

// Manifests implements distro.Distribution.
func (Distribution) Manifests(*distro.Cluster) ([]distro.Manifest, error) {
	return []distro.Manifest{base.Access()}, nil
}

// Joining implements distro.Distribution.
func (Distribution) Joining(c *distro.Cluster) distro.Joining {
	return distro.Joining{
		Groups: []string{base.JoinGroup},
		Files: func(request distro.JoinRequest) ([]node.File, error) {
			return base.JoinFiles(c, request, base.Newcomer)
		},
	}
}
