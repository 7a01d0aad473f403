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

func (o *observed) balancerSteps(after []string) []plan.Step {
	if o.container(balancerSuffix).runs() {
		return nil
	}
	port := strconv.Itoa(o.Config.Kubernetes.API.Port)
	var servers []string
	for n := range controlPlaneAddresses {
		servers = append(servers, net.JoinHostPort(addressAt(o.wanted.Network, firstControlPlaneOffset+n), port))
	}
	spec := containerSpec{
		suffix:  balancerSuffix,
		address: addressAt(o.wanted.Network, balancerOffset),
		script:  balancerScript,
		args:    []string{haproxy.WithJoinPorts(":"+port, servers, o.JoinPorts)},
	}
	if o.publishesPorts() {
		spec.flags = []string{"--publish", o.wanted.Balancer.Outside + ":" + port}
	}
	return []plan.Step{o.containerStep(infra.BalancerStep, spec, after)}
}
