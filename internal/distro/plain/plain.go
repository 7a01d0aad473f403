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
type Distribution struct{}

// Services implements distro.Distribution. What others wait for comes first.
func (Distribution) Services(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	var services []node.Service
	var tools []string
	if n.Has(config.Etcd) {
		services, tools = append(services, etcd(c, n)), []string{"etcdctl"}
	}
	if n.Has(config.ControlPlane) {
		services = append(services, apiServer(c, n), controllerManager(c, n), scheduler(c, n))
	}
	if n.RunsPods() {
		host, hostErr := base.Host(c, n)
		network, networkErr := base.Network(c, n)
		kubelet, kubeletErr := base.Kubelet(c, n)
		if err := errors.Join(hostErr, networkErr, kubeletErr); err != nil {
			return nil, err
		}
		// A client that starts before the API backs off, and loses more time than it gains.
		kubelet.Needs = []string{distro.APIServer}
		services = slices.Concat(services, []node.Service{host}, network,
			[]node.Service{base.Containerd(c, n)}, base.Images(c, n), []node.Service{kubelet, proxy(c, n)})
	}
	return append(services, base.Tools(c, n, tools...)...), nil
}

// Manifests implements distro.Distribution.
func (Distribution) Manifests(c *distro.Cluster) ([]distro.Manifest, error) {
	dns, err := base.CoreDNS(c)
	// A pod that dials the API before Services work hangs until its connection times out.
	dns.Needs = []string{proxyService}
	return []distro.Manifest{base.Access(), dns}, err
}

// component is one upstream program under a unit of the same name.
type component struct {
	name, version, description string
	flags, extra               config.Args
	files                      []node.File
	settings                   []string
}

func (p component) service(c *distro.Cluster, n *distro.Node, s node.Service) node.Service {
	s.Name, s.Title, s.Unit = p.name, p.name+" "+p.version, p.name+".service"
	s.Programs = base.Programs(c, n, p.name)
	argv := base.Argv(base.Bin(n, p.name), p.flags, p.extra)
	unit := base.Unit{Name: s.Unit, Description: p.description, Settings: base.Daemon("exec", argv, p.settings...)}
	s.Files = append(p.files, unit.File())
	return s
}
