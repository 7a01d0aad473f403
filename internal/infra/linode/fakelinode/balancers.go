package fakelinode

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
)

type balancer struct {
	linodego.NodeBalancer
	public netip.Addr
	subnet int
	// sources is the /30 from which it reaches its backends.
	sources netip.Prefix
	ports   []*port
}

type port struct {
	linodego.NodeBalancerConfig
	nodes []*linodego.NodeBalancerNode
}

func (f *Fake) balancer(id int) *balancer {
	return find(f.balancers, func(b *balancer) bool { return b.ID == id })
}

func (f *Fake) balancerNamed(label string) *balancer {
	return find(f.balancers, func(b *balancer) bool { return *b.Label == label })
}

// withinPort is within for a path below one config.
func withinPort[In, Out any](f *Fake, method, rest string, serve func(*http.Request, *balancer, *port, In) (Out, *refusal)) {
	within(f, method+" /nodebalancers/{id}/configs/{config}"+rest, f.balancer, func(r *http.Request, b *balancer, in In) (out Out, _ *refusal) {
		if p := find(b.ports, func(p *port) bool { return p.ID == number(r, "config") }); p != nil {
			return serve(r, b, p, in)
		}
		return out, notFound()
	})
}

func (f *Fake) routeBalancers() {
	listOf(f, "/nodebalancers", func() []*balancer { return f.balancers })
	listWithin(f, "/nodebalancers/{id}/configs", f.balancer, func(b *balancer) []*port { return b.ports })
	listWithin(f, "/linode/instances/{id}/nodebalancers", f.instance, f.balancersOf)
	handle(f, "POST /nodebalancers", f.createBalancer)
	within(f, "GET /nodebalancers/{id}", f.balancer, func(_ *http.Request, b *balancer, _ none) (*balancer, *refusal) { return b, nil })
	within(f, "PUT /nodebalancers/{id}", f.balancer, func(_ *http.Request, b *balancer, in linodego.NodeBalancerUpdateOptions) (*balancer, *refusal) {
		return b, setTags(&b.Tags, in.Tags)
	})
	within(f, "DELETE /nodebalancers/{id}", f.balancer, func(_ *http.Request, b *balancer, _ none) (none, *refusal) { return f.deleteBalancer(b) })
	within(f, "POST /nodebalancers/{id}/configs", f.balancer, func(_ *http.Request, b *balancer, in linodego.NodeBalancerConfig) (*port, *refusal) {
		p := &port{NodeBalancerConfig: linodego.NodeBalancerConfig{ID: f.nextID()}}
		refused := b.configure(p, in)
		if refused == nil {
			b.ports = append(b.ports, p)
		}
		return p, refused
	})
	withinPort(f, "PUT", "", func(_ *http.Request, b *balancer, p *port, in linodego.NodeBalancerConfig) (*port, *refusal) {
		return p, b.configure(p, in)
	})
	withinPort(f, "GET", "/nodes", func(r *http.Request, _ *balancer, p *port, _ none) (*linodego.PaginatedResponse[*linodego.NodeBalancerNode], *refusal) {
		return page(f, r, p.nodes)
	})
	withinPort(f, "POST", "/nodes", f.createNode)
	withinPort(f, "DELETE", "/nodes/{node}", func(r *http.Request, _ *balancer, p *port, _ none) (none, *refusal) {
		return drop(&p.nodes, find(p.nodes, func(n *linodego.NodeBalancerNode) bool { return n.ID == number(r, "node") }))
	})
}

func (f *Fake) createBalancer(_ *http.Request, in linodego.NodeBalancerCreateOptions) (*balancer, *refusal) {
	if len(in.VPCs) != 1 {
		return nil, invalid("vpcs", "Backends in a VPC need exactly one")
	}
	sources, err := netip.ParsePrefix(in.VPCs[0].IPv4Range)
	if err != nil || sources.Bits() != 30 || sources != sources.Masked() {
		return nil, invalid("vpcs", "%q is not a /30", in.VPCs[0].IPv4Range)
	}
	if refused := cmp.Or(
		checkLabel(value(in.Label), 32, f.balancerNamed(value(in.Label)) != nil), checkTags(in.Tags), checkRegion(in.Region, "NodeBalancers"),
		f.checkFirewall(in.FirewallID), f.checkFree(in.VPCs[0].SubnetID, in.Region, sources),
	); refused != nil {
		return nil, refused
	}
	b := &balancer{public: f.freeAddress(), subnet: in.VPCs[0].SubnetID, sources: sources}
	b.NodeBalancer = linodego.NodeBalancer{ID: f.nextID(), Label: in.Label, Region: in.Region, Tags: in.Tags, IPv4: new(b.public.String())}
	f.balancers = append(f.balancers, b)
	f.guard(in.FirewallID, linodego.FirewallDeviceNodeBalancer, b.ID)
	return b, nil
}

func (f *Fake) deleteBalancer(b *balancer) (none, *refusal) {
	f.unguard(func(e linodego.FirewallDeviceEntity) bool { return e.ID == value(b).ID })
	return drop(&f.balancers, b)
}

func (b *balancer) configure(p *port, in linodego.NodeBalancerConfig) *refusal {
	in.Protocol, in.CheckInterval, in.CheckTimeout = cmp.Or(in.Protocol, linodego.ProtocolHTTP), cmp.Or(in.CheckInterval, 31), cmp.Or(in.CheckTimeout, 30)
	switch {
	case in.CheckInterval < 2 || in.CheckTimeout >= in.CheckInterval:
		return invalid("check_timeout", "Must be less than check_interval, which is at least 2")
	case slices.ContainsFunc(b.ports, func(other *port) bool { return other != p && other.Port == in.Port }):
		return conflict("port", "Port must be unique")
	}
	in.ID, in.NodeBalancerID = p.ID, b.ID
	p.NodeBalancerConfig = in
	return nil
}

// createNode takes the same address twice, so a create that is repeated blindly shows.
func (f *Fake) createNode(_ *http.Request, b *balancer, p *port, in linodego.NodeBalancerNodeCreateOptions) (*linodego.NodeBalancerNode, *refusal) {
	address, err := netip.ParseAddrPort(in.Address)
	if err != nil || in.SubnetID != b.subnet || f.instanceAt(b.subnet, address.Addr()) == nil {
		return nil, invalid("address", "%q is not a port of a Linode on the NodeBalancer's subnet", in.Address)
	}
	if refused := checkLabel(in.Label, 32, false); refused != nil {
		return nil, refused
	}
	node := &linodego.NodeBalancerNode{ID: f.nextID(), Address: in.Address, Label: in.Label, Mode: cmp.Or(in.Mode, linodego.ModeAccept), ConfigID: p.ID, NodeBalancerID: b.ID}
	p.nodes = append(p.nodes, node)
	return node, nil
}

func (f *Fake) balancersOf(i *instance) []*balancer {
	return slices.DeleteFunc(slices.Clone(f.balancers), func(b *balancer) bool {
		return !slices.ContainsFunc(b.ports, func(p *port) bool {
			return slices.ContainsFunc(p.nodes, func(n *linodego.NodeBalancerNode) bool {
				return f.instanceAt(b.subnet, netip.MustParseAddrPort(n.Address).Addr()) == i
			})
		})
	})
}
