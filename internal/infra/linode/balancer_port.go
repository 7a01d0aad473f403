package linode

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

// port is what Linode calls a NodeBalancer's config, with its backends.
type port struct {
	linodego.NodeBalancerConfig
	nodes []linodego.NodeBalancerNode
}

func (d *driver) ports(ctx context.Context, balancer int) (ports []port, _ error) {
	configs, err := list(ctx, d, under((*linodego.Client).ListNodeBalancerConfigs, balancer), filter{})
	for _, config := range configs {
		nodes, err := list(ctx, d, nodesOf(balancer, config.ID), filter{})
		if err != nil {
			return nil, err
		}
		ports = append(ports, port{config, nodes})
	}
	return ports, err
}

func nodesOf(balancer, config int) lister[linodego.NodeBalancerNode] {
	return func(api *linodego.Client, ctx context.Context, options *linodego.ListOptions) ([]linodego.NodeBalancerNode, error) {
		return api.ListNodeBalancerNodes(ctx, balancer, config, options)
	}
}

// portAt returns the zero value if it is not among them.
func portAt(ports []port, number int) port {
	return cloud.OrZero(cloud.First(ports, func(p port) bool { return p.Port == number }))
}

// wantedPort drops a dead control plane after two checks, three seconds apart.
func wantedPort(number int) port {
	return port{NodeBalancerConfig: linodego.NodeBalancerConfig{
		Port: number, Protocol: linodego.ProtocolTCP, ProxyProtocol: linodego.ProxyProtocolNone,
		Algorithm: linodego.AlgorithmLeastConn, Stickiness: linodego.StickinessNone,
		Check: linodego.CheckConnection, CheckInterval: 3, CheckTimeout: 2, CheckAttempts: 2, CheckPassive: true,
	}}
}

func settingLines(p port) []string {
	if p.Port == 0 {
		return nil
	}
	return []string{
		fmt.Sprintf("port %d/%s, proxy protocol %s, algorithm %s, stickiness %s",
			p.Port, p.Protocol, p.ProxyProtocol, p.Algorithm, p.Stickiness),
		fmt.Sprintf("check %s every %d s, timeout %d s, %d attempts", p.Check, p.CheckInterval, p.CheckTimeout, p.CheckAttempts),
	}
}

func (d *driver) openPorts(ctx context.Context, balancer int) error {
	for _, number := range d.desired.Balancer.Forwarded() {
		if err := d.openPort(ctx, balancer, portAt(d.seen.ports, number), wantedPort(number)); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) openPort(ctx context.Context, balancer int, have, want port) (err error) {
	switch {
	case have.ID == 0:
		is := func(config linodego.NodeBalancerConfig) bool { return config.Port == want.Port }
		_, err = create(ctx, d, under((*linodego.Client).ListNodeBalancerConfigs, balancer), filter{}, is, func(api *linodego.Client) (*linodego.NodeBalancerConfig, error) {
			return api.CreateNodeBalancerConfig(ctx, balancer, want.GetCreateOptions())
		})
	case !slices.Equal(settingLines(have), settingLines(want)):
		_, err = call(ctx, d, func(api *linodego.Client) (*linodego.NodeBalancerConfig, error) {
			return api.UpdateNodeBalancerConfig(ctx, balancer, have.ID, linodego.NodeBalancerConfigUpdateOptions(want.GetCreateOptions()))
		})
	}
	return err
}

// backends are those that one port should have. The missing ones are among the wanted.
type backends struct {
	port            int
	wanted, missing []string
}

// planTargets follows the machines' steps, since a backend must be a Linode's address.
func (d *driver) planTargets() []plan.Step {
	var all []backends
	var changes []plan.Change
	var after []string
	subject := "targets of " + d.balancerSubject()
	for _, number := range d.desired.Balancer.Forwarded() {
		var have []string
		for _, node := range portAt(d.seen.ports, number).nodes {
			have = append(have, backendLine(node))
		}
		b := backends{port: number}
		for _, m := range d.desired.Balancer.Targets {
			backend := netip.AddrPortFrom(m.Address, uint16(number)).String()
			// One that has left the file has no firewall. It is never added, since Remove may have run by then.
			switch inFile := m.Firewall != ""; {
			case slices.Contains(have, backend):
				b.wanted = append(b.wanted, backend)
			case inFile && m.WillExist():
				b.wanted = append(b.wanted, backend)
				b.missing = append(b.missing, backend)
				after = append(after, m.ReadyAfter...)
			}
		}
		all = append(all, b)
		changes = append(changes, cloud.LineChanges(subject, have, b.wanted)...)
	}
	return cloud.Repair(infra.BalancerStep+"/targets", subject, changes, func(ctx context.Context) error {
		balancer := d.ids.Get(infra.BalancerStep)
		ports, err := d.ports(ctx, balancer)
		if err != nil {
			return err
		}
		for _, b := range all {
			if err := d.setTargets(ctx, balancer, portAt(ports, b.port), b); err != nil {
				return err
			}
		}
		return nil
	}, after...)
}

func backendLine(node linodego.NodeBalancerNode) string {
	if node.Mode != linodego.ModeAccept {
		return fmt.Sprintf("%s (%s)", node.Address, node.Mode)
	}
	return node.Address
}

func (d *driver) setTargets(ctx context.Context, balancer int, have port, want backends) error {
	unwanted := func(node linodego.NodeBalancerNode) bool { return !slices.Contains(want.wanted, backendLine(node)) }
	if err := d.dropNodes(ctx, have, unwanted); err != nil {
		return err
	}
	for _, backend := range want.missing {
		is := func(node linodego.NodeBalancerNode) bool { return backendLine(node) == backend }
		if slices.ContainsFunc(have.nodes, is) {
			continue
		}
		if _, err := create(ctx, d, nodesOf(balancer, have.ID), filter{}, is, func(api *linodego.Client) (*linodego.NodeBalancerNode, error) {
			return api.CreateNodeBalancerNode(ctx, balancer, have.ID, linodego.NodeBalancerNodeCreateOptions{
				Address:  backend,
				Label:    "api-" + strings.NewReplacer(".", "-", ":", "-").Replace(backend),
				Mode:     linodego.ModeAccept,
				SubnetID: d.ids.Get(networkStep),
			})
		}); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) dropNodes(ctx context.Context, p port, unwanted func(linodego.NodeBalancerNode) bool) error {
	for _, node := range p.nodes {
		if !unwanted(node) {
			continue
		}
		if err := remove(ctx, d, func(api *linodego.Client) error {
			return api.DeleteNodeBalancerNode(ctx, p.NodeBalancerID, p.ID, node.ID)
		}); err != nil {
			return err
		}
	}
	return nil
}
