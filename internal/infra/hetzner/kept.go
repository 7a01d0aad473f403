package hetzner

import (
	"context"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// kept describes what outlives the cluster and goes on costing money.
func (d *driver) kept(ctx context.Context) (kept []string, _ error) {
	volumes, err := list(ctx, "volumes", d.api.Volume.All)
	if err != nil {
		return nil, err
	}
	addresses, err := list(ctx, "primary IPs", d.api.PrimaryIP.All)
	if err != nil {
		return nil, err
	}
	servers, ipv4 := map[int64]bool{}, map[int64]bool{}
	for _, s := range d.seen.servers {
		if d.owns(s.Labels) {
			servers[s.ID], ipv4[s.PublicNet.IPv4.ID] = true, true
			for _, floating := range s.PublicNet.FloatingIPs {
				kept = append(kept, fmt.Sprintf("floating IP %d of server %s", floating.ID, s.Name))
			}
		}
	}
	if b := d.seen.balancer; b != nil {
		ipv4[b.PublicNet.IPv4.ID] = true
	}
	for _, v := range volumes {
		if d.owns(v.Labels) || v.Server != nil && servers[v.Server.ID] {
			kept = append(kept, fmt.Sprintf("volume %s (%d GB)", v.Name, v.Size))
		}
	}
	for _, address := range addresses {
		if !address.AutoDelete && (ipv4[address.ID] || d.owns(address.Labels)) {
			kept = append(kept, fmt.Sprintf("primary IP %s (%s), whose auto-delete is off", address.Name, address.IP))
		}
	}
	network := d.seen.network
	for _, b := range d.seen.balancers {
		onOwnNetwork := network != nil && d.owns(network.Labels) && b.PrivateNetFor(network) != nil
		if !d.owns(b.Labels) && (onOwnNetwork || serves(b.Targets, servers)) {
			kept = append(kept, d.balancer(b).String())
		}
	}
	slices.Sort(kept)
	return kept, nil
}

// serves also looks at the servers that a label selector matches.
func serves(targets []hcloud.LoadBalancerTarget, servers map[int64]bool) bool {
	return slices.ContainsFunc(targets, func(t hcloud.LoadBalancerTarget) bool {
		return t.Server != nil && servers[t.Server.Server.ID] || serves(t.Targets, servers)
	})
}
