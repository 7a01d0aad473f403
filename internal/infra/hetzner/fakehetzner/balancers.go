package fakehetzner

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type service struct {
	Protocol        string `json:"protocol"`
	ListenPort      int    `json:"listen_port"`
	DestinationPort int    `json:"destination_port"`
	Proxyprotocol   bool   `json:"proxyprotocol"`
	HealthCheck     struct {
		Protocol string `json:"protocol"`
		Port     int    `json:"port"`
		Interval int    `json:"interval"`
		Timeout  int    `json:"timeout"`
		Retries  int    `json:"retries"`
	} `json:"health_check"`
}

type target struct {
	serverReference
	UsePrivateIP bool `json:"use_private_ip"`
}

type balancer struct {
	identity
	Type      balancerType `json:"load_balancer_type"`
	Location  location     `json:"location"`
	PublicNet struct {
		Enabled bool `json:"enabled"`
		IPv4    struct {
			IP netip.Addr `json:"ip"`
		} `json:"ipv4"`
		IPv6 struct{} `json:"ipv6"`
	} `json:"public_net"`
	PrivateNet []attachment `json:"private_net"`
	Services   []service    `json:"services"`
	Targets    []target     `json:"targets"`
	Algorithm  struct {
		Type string `json:"type"`
	} `json:"algorithm"`
	Protection      protection `json:"protection"`
	IncludedTraffic int        `json:"included_traffic"`
	IngoingTraffic  null       `json:"ingoing_traffic"`
	OutgoingTraffic null       `json:"outgoing_traffic"`
}

type balancerRequest struct {
	naming
	Type     schema.IDOrName `json:"load_balancer_type"`
	Location string          `json:"location"`
	Public   *bool           `json:"public_interface"`
}

func (f *Fake) routeBalancers() {
	const path = "POST /v1/load_balancers/{id}/actions/"
	serve(f, &f.balancers, "load_balancer")
	f.route("POST /v1/load_balancers", decoded(func(request balancerRequest) reply {
		if answer, ok := f.balancers.admit(request.naming); !ok {
			return answer
		}
		l, known := findLocation(request.Location)
		if t := smallestBalancer(); !known || request.Type.Name != t.Name && request.Type.ID != t.ID {
			return invalid("unknown location or load balancer type")
		}
		b := f.addBalancer(request.naming, l)
		b.PublicNet.Enabled = enabled(request.Public)
		return created(envelope{"load_balancer": b, "action": f.start("create_load_balancer", "load_balancer", b.ID, nil)})
	}))
	on(f, &f.balancers, path+"attach_to_network", func(b *balancer, request schema.LoadBalancerActionAttachToNetworkRequest) reply {
		if len(b.PrivateNet) > 0 {
			return refusal(http.StatusUnprocessableEntity, "load_balancer_already_attached", "it is already attached to a network")
		}
		if answer, ok := f.attach(&b.PrivateNet, request.Network, request.IP, b.Location); !ok {
			return answer
		}
		return f.work(b, "attach_to_network")
	})
	on(f, &f.balancers, path+"enable_public_interface", func(b *balancer, _ noBody) reply {
		b.PublicNet.Enabled = true
		return f.work(b, "enable_public_interface")
	})
	on(f, &f.balancers, path+"add_service", f.addService)
	on(f, &f.balancers, path+"delete_service", func(b *balancer, gone service) reply {
		before := len(b.Services)
		if b.Services = slices.DeleteFunc(b.Services, func(s service) bool { return s.ListenPort == gone.ListenPort }); len(b.Services) == before {
			return notFound("service")
		}
		return f.work(b, "delete_service")
	})
	on(f, &f.balancers, path+"add_target", f.addTarget)
	on(f, &f.balancers, path+"remove_target", func(b *balancer, gone serverReference) reply {
		before := len(b.Targets)
		if b.Targets = slices.DeleteFunc(b.Targets, func(t target) bool { return t.serverReference == gone }); len(b.Targets) == before {
			return invalid("no such target")
		}
		return f.work(b, "remove_target")
	})
	on(f, &f.balancers, "DELETE /v1/load_balancers/{id}", func(b *balancer, _ noBody) reply {
		return started(f.start("delete_load_balancer", "load_balancer", b.ID, func() { f.balancers.remove(b) }))
	})
}

func (f *Fake) work(b *balancer, command string) reply {
	return started(f.start(command, "load_balancer", b.ID, nil))
}

func (f *Fake) addBalancer(n naming, l location) *balancer {
	b := &balancer{identity: f.identify(n.Name, n.Labels), Type: smallestBalancer(), Location: l, PrivateNet: []attachment{}, Services: []service{}, Targets: []target{}}
	b.PublicNet.Enabled, b.PublicNet.IPv4.IP, b.Algorithm.Type = true, f.freeAddress(), "round_robin"
	f.balancers = append(f.balancers, b)
	return b
}

func (f *Fake) addService(b *balancer, s service) reply {
	switch check := s.HealthCheck; {
	case slices.ContainsFunc(b.Services, func(other service) bool { return other.ListenPort == s.ListenPort }):
		return refusal(http.StatusPreconditionFailed, "source_port_already_used", "port %d is in use", s.ListenPort)
	case check.Interval < 3 || check.Timeout < 1 || check.Timeout > check.Interval || check.Retries < 1 || check.Retries > 5:
		return invalid("the health check is out of range")
	}
	b.Services = append(b.Services, s)
	return f.work(b, "add_service")
}

func (f *Fake) addTarget(b *balancer, t target) reply {
	switch s := f.servers.byID(t.Server.ID); {
	case s == nil || len(b.Targets) >= b.Type.MaxTargets:
		return invalid("no server %d, or too many targets", t.Server.ID)
	case slices.ContainsFunc(b.Targets, func(other target) bool { return other.serverReference == t.serverReference }):
		return refusal(http.StatusConflict, "target_already_defined", "it is already a target")
	case t.UsePrivateIP && len(b.PrivateNet) == 0:
		return violation(http.StatusUnprocessableEntity, "load_balancer_not_attached_to_network", "the load balancer is on no network")
	case !b.reach(s, t).IsValid():
		return violation(http.StatusUnprocessableEntity, "server_not_attached_to_network", "the load balancer cannot reach %s", s.Name)
	}
	b.Targets = append(b.Targets, t)
	return f.work(b, "add_target")
}

// reach returns the address that the load balancer dials.
func (b *balancer) reach(s *server, t target) netip.Addr {
	if !t.UsePrivateIP {
		return s.publicIPv4()
	}
	for _, a := range s.PrivateNet {
		if a.Network == b.PrivateNet[0].Network {
			return a.IP
		}
	}
	return netip.Addr{}
}
