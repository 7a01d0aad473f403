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

// apiPort returns the zero value if it is not among them.
func (d *driver) apiPort(ports []port) port {
	return value(first(ports, func(p port) bool { return p.Port == d.design.Balancer.First }))
}

// wantedPort drops a dead control plane after two checks, three seconds apart.
func (d *driver) wantedPort() port {
	return port{NodeBalancerConfig: linodego.NodeBalancerConfig{
		Port: d.design.Balancer.First, Protocol: linodego.ProtocolTCP, ProxyProtocol: linodego.ProxyProtocolNone,
		Algorithm: linodego.AlgorithmLeastConn, Stickiness: linodego.StickinessNone,
		Check: linodego.CheckConnection, CheckInterval: 3, CheckTimeout: 2, CheckAttempts: 2, CheckPassive: true,
	}}
}

func settingLines(p port) []string {
	if p.Port == 0 {
		return nil
	}
	return []string{
		fmt.Sprintf("port %d/%s, proxy protocol %s, algorithm %s, stickiness %s", p.Port, p.Protocol, p.ProxyProtocol, p.Algorithm, p.Stickiness),
		fmt.Sprintf("check %s every %d s, timeout %d s, %d attempts", p.Check, p.CheckInterval, p.CheckTimeout, p.CheckAttempts),
	}
}

func (d *driver) openPort(ctx context.Context, balancer int) (err error) {
	have, want := d.apiPort(d.seen.ports), d.wantedPort()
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

// planTargets follows the machines' steps, since a backend must be a Linode's address.
func (d *driver) planTargets(subject string) []plan.Step {
	var have, want, missing []string
	for _, node := range d.apiPort(d.seen.ports).nodes {
		have = append(have, backendLine(node))
	}
	after := []string{infra.BalancerStep}
	for _, m := range d.design.Balancer.Targets {
		backend := netip.AddrPortFrom(m.Address, uint16(d.design.Balancer.First)).String()
		// One that has left the file has no firewall. It is never added, since Remove may have run by then.
		switch inFile := m.Firewall != ""; {
		case slices.Contains(have, backend):
			want = append(want, backend)
		case inFile && (m.Server != nil || m.Boot.ID != ""):
			want, missing, after = append(want, backend), append(missing, backend), append(after, infra.MachineStep(m.Node))
		}
	}
	subject = "targets of " + subject
	return cloud.Repair(infra.BalancerStep+"/targets", subject, cloud.LineChanges(subject, have, want), func(ctx context.Context) error {
		return d.setTargets(ctx, want, missing)
	}, after...)
}

func backendLine(node linodego.NodeBalancerNode) string {
	if node.Mode != linodego.ModeAccept {
		return fmt.Sprintf("%s (%s)", node.Address, node.Mode)
	}
	return node.Address
}

func (d *driver) setTargets(ctx context.Context, wanted, missing []string) error {
	balancer := d.ids.get(infra.BalancerStep)
	ports, err := d.ports(ctx, balancer)
	if err != nil {
		return err
	}
	have := d.apiPort(ports)
	if err := d.dropNodes(ctx, have, func(node linodego.NodeBalancerNode) bool { return !slices.Contains(wanted, backendLine(node)) }); err != nil {
		return err
	}
	for _, backend := range missing {
		is := func(node linodego.NodeBalancerNode) bool { return backendLine(node) == backend }
		if slices.ContainsFunc(have.nodes, is) {
			continue
		}
		if _, err := create(ctx, d, nodesOf(balancer, have.ID), filter{}, is, func(api *linodego.Client) (*linodego.NodeBalancerNode, error) {
			return api.CreateNodeBalancerNode(ctx, balancer, have.ID, linodego.NodeBalancerNodeCreateOptions{
				Address: backend, Label: "api-" + strings.NewReplacer(".", "-", ":", "-").Replace(backend), Mode: linodego.ModeAccept, SubnetID: d.ids.get(networkStep),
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
