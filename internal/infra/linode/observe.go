package linode

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"

	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
)

// observation is the whole account, since labels are unique across it.
type observation struct {
	instances []linodego.Instance
	vpcs      []linodego.VPC
	addresses []linodego.VPCIP
	firewalls []linodego.Firewall
	groups    []linodego.PlacementGroup
	balancers []linodego.NodeBalancer

	// The rest is the cluster's own. vpc and subnet may be the user's.
	vpc      *linodego.VPC
	subnet   *linodego.VPCSubnet
	devices  map[int][]linodego.FirewallDevice
	balancer *linodego.NodeBalancer
	ports    []port
	taken    []netip.Addr
}

func (d *driver) Observe(ctx context.Context) (cloud.Snapshot, error) {
	seen, err := d.observe(ctx)
	if err != nil {
		return nil, err
	}
	snapshot := &driver{client: d.client, seen: seen}
	if seen.subnet != nil {
		snapshot.ids.Set(networkStep, seen.subnet.ID)
	}
	if seen.balancer != nil {
		snapshot.ids.Set(infra.BalancerStep, seen.balancer.ID)
	}
	return snapshot, nil
}

func (d *driver) Inventory() *cloud.Inventory {
	seen := d.seen
	inventory := &cloud.Inventory{Taken: seen.taken}
	if seen.balancer != nil {
		inventory.Balancer = ptr.Deref(seen.balancer.IPv4, "")
	}
	for _, instance := range seen.instances {
		address := seen.addressOf(instance.ID)
		server, onNetwork := d.server(instance, ptr.Deref(address.NAT1To1, "") != ""), seen.subnet != nil &&
			address.SubnetID == seen.subnet.ID
		if onNetwork || server.UID == d.UID || server.Cluster == d.Config.Name {
			server.Address, _ = netip.ParseAddr(ptr.Deref(address.Address, ""))
		}
		related := onNetwork || server.UID == d.UID || server.Cluster == d.Config.Name || strings.HasPrefix(server.Name, d.Name(""))
		if related && instance.Status != linodego.InstanceDeleting {
			inventory.Servers = append(inventory.Servers, server)
		}
	}
	return inventory
}

func (d *driver) observe(ctx context.Context) (_ *observation, err error) {
	seen := &observation{devices: map[int][]linodego.FirewallDevice{}}
	if seen.instances, err = list(ctx, d, (*linodego.Client).ListInstances, filter{}); err != nil {
		return nil, err
	}
	if seen.vpcs, err = list(ctx, d, (*linodego.Client).ListVPCs, filter{}); err != nil {
		return nil, err
	}
	if seen.addresses, err = list(ctx, d, (*linodego.Client).ListAllVPCIPAddresses, filter{}); err != nil {
		return nil, err
	}
	if seen.firewalls, err = list(ctx, d, (*linodego.Client).ListFirewalls, filter{}); err != nil {
		return nil, err
	}
	if seen.groups, err = list(ctx, d, (*linodego.Client).ListPlacementGroups, filter{}); err != nil {
		return nil, err
	}
	if seen.balancers, err = list(ctx, d, (*linodego.Client).ListNodeBalancers, filter{}); err != nil {
		return nil, err
	}
	seen.firewalls = slices.DeleteFunc(seen.firewalls, func(f linodego.Firewall) bool {
		return f.Status == linodego.FirewallDeleted
	})
	for _, firewall := range seen.firewalls {
		if d.owns(firewall.Tags) {
			if seen.devices[firewall.ID], err = d.devices(ctx, firewall.ID); err != nil {
				return nil, err
			}
		}
	}
	d.findNetwork(seen)
	seen.balancer = cloud.First(seen.balancers, d.isBalancer)
	if seen.balancer != nil {
		seen.ports, err = d.ports(ctx, seen.balancer.ID)
	}
	return seen, err
}

// addressOf returns the zero value for a Linode that is in no VPC.
func (o *observation) addressOf(instance int) linodego.VPCIP {
	return cloud.OrZero(cloud.First(o.addresses, func(ip linodego.VPCIP) bool {
		return ip.LinodeID == instance && ptr.Deref(ip.Address, "") != ""
	}))
}

// instanceOf returns nil for a machine that had no server.
func (o *observation) instanceOf(m *cloud.Machine) *linodego.Instance {
	return cloud.First(o.instances, func(i linodego.Instance) bool { return m.Server != nil && strconv.Itoa(i.ID) == m.Server.ID })
}

// server leaves Address to the caller. A Linode that is behind NAT has no interface for its IPv6 address.
func (d *driver) server(instance linodego.Instance, behindNAT bool) cloud.Server {
	server := cloud.Server{
		ID: strconv.Itoa(instance.ID), Name: instance.Label, Type: instance.Type, Location: instance.Region,
		UID:     tagValue(instance.Tags, cloud.UIDLabel),
		Cluster: tagValue(instance.Tags, cloud.ClusterLabel),
		Slot:    tagValue(instance.Tags, cloud.SlotLabel),
		Running: instance.Status == linodego.InstanceRunning,
	}
	if slot, ok := strings.CutPrefix(instance.Label, d.Name("")); ok && (server.Cluster == d.Config.Name || server.UID == d.UID) {
		server.Slot = cmp.Or(server.Slot, slot)
	}
	if slices.Contains(instance.Tags, privateTag) {
		return server
	}
	for _, ip := range instance.IPv4 {
		if address, _ := netip.AddrFromSlice(ip.To4()); !server.IPv4.IsValid() && !regionalRange().Contains(address) {
			server.IPv4 = address
		}
	}
	if slaac, err := netip.ParsePrefix(instance.IPv6); err == nil && !behindNAT {
		server.IPv6 = slaac.Addr()
	}
	return server
}

// regionalRange holds the addresses that Linode calls private, which it lists among the public ones.
func regionalRange() netip.Prefix { return netip.MustParsePrefix("192.168.128.0/17") }
