package local

import (
	"fmt"
	"net"
	"strconv"
	"strings"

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
		args:    []string{haproxyConfig(port, servers)},
	}
	if p.publishesPorts() {
		spec.flags = []string{"--publish", p.wanted.Balancer.Outside + ":" + port}
	}
	return []plan.Step{p.containerStep(infra.BalancerStep, spec)}
}

// haproxyConfig passes TCP through to whichever API servers are ready. A stopped machine sends no reset,
// so its connections are cut for it, and clients move on at once.
func haproxyConfig(port string, servers []string) string {
	var b strings.Builder
	fmt.Fprintf(&b, `global
  maxconn 4000
  nbthread 1
defaults
  mode tcp
  timeout connect 1s
  timeout check 3s
  timeout client 4h
  timeout server 4h
  retries 4
  option redispatch 1
listen api
  bind :%s
  balance leastconn
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fastinter 500ms downinter 500ms fall 2 rise 1 on-marked-down shutdown-sessions
`, port)
	for i, server := range servers {
		fmt.Fprintf(&b, "  server api-%d %s\n", i+1, server)
	}
	return b.String()
}
