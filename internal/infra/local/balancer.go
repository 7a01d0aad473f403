package local

import (
	"net"
	"strconv"

	"slipway/internal/haproxy"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// balancerSuffix cannot be a node's name, since those end in a number.
const balancerSuffix = "lb"

const balancerScript = `printf %s "$1" >/etc/haproxy/haproxy.cfg && exec haproxy -W -db -f /etc/haproxy/haproxy.cfg`

func (p *Provider) balancerSteps() []plan.Step {
	if p.found[p.containerName(balancerSuffix)].runs() {
		return nil
	}
	port := strconv.Itoa(p.Config.Kubernetes.API.Port)
	var servers []string
	for n := range controlPlanePlaces {
		servers = append(servers, net.JoinHostPort(place(p.wanted.Network, firstControlPlanePlace+n), port))
	}
	spec := containerSpec{
		suffix:  balancerSuffix,
		address: place(p.wanted.Network, balancerPlace),
		script:  balancerScript,
		args:    []string{haproxy.WithJoinPorts(":"+port, servers, p.JoinPorts)},
	}
	if p.publishesPorts() {
		spec.flags = []string{"--publish", p.wanted.Balancer.Outside + ":" + port}
	}
	return []plan.Step{p.containerStep(infra.BalancerStep, spec)}
}
