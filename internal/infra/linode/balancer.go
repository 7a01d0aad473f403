package linode

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"

	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

// balancerName follows the cluster's, for the NodeBalancer and its firewall.
const balancerName = "api"

func (d *driver) isBalancer(b linodego.NodeBalancer) bool {
	return d.owns(b.Tags) && ptr.Deref(b.Label, "") == d.Name(balancerName)
}

func (d *driver) BalancerAddress(ctx context.Context) (string, error) {
	id := d.ids.Get(infra.BalancerStep)
	if id == 0 {
		return "", errors.New("the cluster has no NodeBalancer")
	}
	if seen := d.seen.balancer; seen != nil {
		return ptr.Deref(seen.IPv4, ""), nil
	}
	balancer, err := call(ctx, d, func(api *linodego.Client) (*linodego.NodeBalancer, error) {
		return api.GetNodeBalancer(ctx, id)
	})
	return ptr.Deref(cloud.OrZero(balancer).IPv4, ""), err
}

func (d *driver) checkBalancer() []string {
	label := d.Name(balancerName)
	switch {
	case d.desired.Balancer == nil || d.seen.balancer != nil:
		return nil
	case slices.ContainsFunc(d.seen.balancers, func(b linodego.NodeBalancer) bool { return ptr.Deref(b.Label, "") == label }):
		return foreignNameProblem("NodeBalancer", label)
	case !d.balancerRange().IsValid():
		return []string{fmt.Sprintf("%s has no free /30 for the NodeBalancer; free four addresses", d.network)}
	}
	return checkLabel("NodeBalancer", label, longestShortLabel)
}

// balancerRange is the highest free /30, from which the NodeBalancer reaches its backends. Linode keeps part of the
// very last. In a network of the user's, another cluster may hold the one before.
func (d *driver) balancerRange() netip.Prefix {
	held := slices.Clone(d.seen.taken)
	for _, m := range d.desired.Machines {
		held = append(held, m.Address)
	}
	for _, ip := range d.seen.addresses {
		if address, err := netip.ParseAddr(ptr.Deref(ip.Address, "")); err == nil && ip.SubnetID == cloud.OrZero(d.seen.subnet).ID {
			held = append(held, address)
		}
	}
	base := binary.BigEndian.Uint32(d.network.Addr().AsSlice())
	for offset := uint32(1)<<(32-d.network.Bits()) - 8; offset > 0; offset -= 4 {
		block := netip.PrefixFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, base+offset))), 30)
		if !slices.ContainsFunc(held, block.Contains) {
			return block
		}
	}
	return netip.Prefix{}
}

func (d *driver) balancerSubject() string { return "load balancer " + d.Name(balancerName) }

// planBalancer returns at most one step, which creates or repairs the NodeBalancer.
func (d *driver) planBalancer(after []string) []plan.Step {
	want, have := d.desired.Balancer, d.seen.balancer
	subject := d.balancerSubject()
	if have == nil {
		return []plan.Step{
			cloud.Create(infra.BalancerStep, subject, "a NodeBalancer for "+want.String(), d.createBalancer, after...),
		}
	}
	tags, retagged := retag(subject, have.Tags, d.tags())
	changes := slices.Clone(retagged)
	for _, number := range want.Forwarded() {
		changes = append(changes, cloud.LineChanges(subject, settingLines(portAt(d.seen.ports, number)), settingLines(wantedPort(number)))...)
	}
	if d.firewallDevices(balancerName, linodego.FirewallDeviceNodeBalancer, have.ID) == 0 {
		changes = append(changes, plan.Change{
			Action: plan.Update, Subject: subject, Detail: "put it behind the firewall " + d.Name(balancerName),
		})
	}
	return cloud.Repair(infra.BalancerStep, subject, changes, func(ctx context.Context) error {
		if retagged != nil {
			if _, err := call(ctx, d, func(api *linodego.Client) (*linodego.NodeBalancer, error) {
				return api.UpdateNodeBalancer(ctx, have.ID, linodego.NodeBalancerUpdateOptions{Tags: tags})
			}); err != nil {
				return err
			}
		}
		if err := d.attachFirewall(ctx, balancerName, linodego.FirewallDeviceNodeBalancer, have.ID); err != nil {
			return err
		}
		return d.openPorts(ctx, have.ID)
	}, after...)
}

func (d *driver) createBalancer(ctx context.Context) error {
	balancer, err := create(ctx, d, (*linodego.Client).ListNodeBalancers, filter{}, d.isBalancer, func(api *linodego.Client) (*linodego.NodeBalancer, error) {
		return api.CreateNodeBalancer(ctx, linodego.NodeBalancerCreateOptions{
			Label: new(d.Name(balancerName)), Region: d.region, Tags: d.tags(), FirewallID: d.ids.Get(firewallStep(balancerName)),
			VPCs: []linodego.NodeBalancerVPCOptions{{SubnetID: d.ids.Get(networkStep), IPv4Range: d.balancerRange().String()}},
		})
	})
	if err != nil {
		return err
	}
	d.ids.Set(infra.BalancerStep, balancer.ID)
	return d.openPorts(ctx, balancer.ID)
}
