// Package plain runs upstream's binaries directly under systemd.
package plain

import (
	"errors"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

// Distribution implements distro.Distribution.
type Distribution struct{ base.Defaults }

// Traits implements distro.Distribution.
func (Distribution) Traits() distro.Traits { return distro.Traits{ControlPlaneInUnits: true} }

// Services implements distro.Distribution. What others wait for comes first.
func (Distribution) Services(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	var services []node.Service
	var tools []string
	if n.Has(config.Etcd) {
		services, tools = append(services, base.Etcd(c, n)), []string{"etcdctl"}
	}
	if n.Has(config.ControlPlane) {
		services = append(services, apiServer(c, n), controllerManager(c, n), scheduler(c, n))
	}
	if n.RunsPods() {
		runtime, err := base.Runtime(c, n)
		kubelet, kubeletErr := base.Kubelet(c, n)
		if err := errors.Join(err, kubeletErr); err != nil {
			return nil, err
		}
		services = slices.Concat(services, runtime, []node.Service{kubelet}, base.Balancer(c, n), []node.Service{proxy(c, n)})
	}
	return base.WithPoolFiles(c, n, slices.Concat(services, base.Tools(c, n, tools...), base.Snapshots(c, n)))
}

// Manifests implements distro.Distribution.
func (Distribution) Manifests(c *distro.Cluster) ([]distro.Manifest, error) {
	dns, err := base.CoreDNS(c)
	// A pod that dials the API before Services work hangs until its connection times out.
	dns.Needs = []string{distro.Proxy}
	return []distro.Manifest{base.Access(newcomerAccess()), dns}, err
}
