package hetzner

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/infra/cloud"
)

// publicGateway is the router of every server's public interface, so no network gives it out.
const publicGateway = "172.31.1.1"

// project is one observation, other people's resources included. Nothing changes it.
type project struct {
	servers   []*hcloud.Server
	networks  []*hcloud.Network
	firewalls []*hcloud.Firewall
	groups    []*hcloud.PlacementGroup
	keys      []*hcloud.SSHKey
	balancers []*hcloud.LoadBalancer

	// network is the cluster's own, or else the one that the file names. It and balancer may be nil.
	network  *hcloud.Network
	balancer *hcloud.LoadBalancer
}

func (d *driver) Observe(ctx context.Context) (cloud.Snapshot, error) {
	if err := d.connect(); err != nil {
		return nil, err
	}
	p, err := d.readProject(ctx)
	if err != nil {
		return nil, err
	}
	p.network = find(p.networks, func(n *hcloud.Network) bool { return d.owns(n.Labels) })
	if p.network == nil {
		p.network = find(p.networks, d.isExisting)
	}
	p.balancer = find(p.balancers, func(b *hcloud.LoadBalancer) bool { return d.owns(b.Labels) })
	return &driver{client: d.client, seen: p}, nil
}

func (d *driver) Inventory() *cloud.Inventory {
	p := d.seen
	inventory := &cloud.Inventory{Taken: append(p.taken(), netip.MustParseAddr(publicGateway))}
	if p.balancer != nil {
		inventory.Balancer = publicAddress(p.balancer)
	}
	for _, s := range p.servers {
		related := d.owns(s.Labels) || s.Labels[cloud.ClusterLabel] == d.Config.Name || strings.HasPrefix(s.Name, d.Name(""))
		if s.Status != hcloud.ServerStatusDeleting && (related || addressOn(s, p.networkID()).IsValid()) {
			inventory.Servers = append(inventory.Servers, d.toServer(s, p.networkID()))
		}
	}
	return inventory
}

func (d *driver) readProject(ctx context.Context) (_ *project, err error) {
	var p project
	if p.servers, err = list(ctx, "servers", d.api.Server.All); err != nil {
		return nil, err
	}
	if p.networks, err = list(ctx, "networks", d.api.Network.All); err != nil {
		return nil, err
	}
	if p.firewalls, err = list(ctx, "firewalls", d.api.Firewall.All); err != nil {
		return nil, err
	}
	if p.groups, err = list(ctx, "placement groups", d.api.PlacementGroup.All); err != nil {
		return nil, err
	}
	if p.keys, err = list(ctx, "SSH keys", d.api.SSHKey.All); err != nil {
		return nil, err
	}
	if p.balancers, err = list(ctx, "load balancers", d.api.LoadBalancer.All); err != nil {
		return nil, err
	}
	return &p, nil
}

func (d *driver) isExisting(n *hcloud.Network) bool {
	return n.Name == d.file.ExistingNetwork || idText(n.ID) == d.file.ExistingNetwork
}

func (d *driver) toServer(s *hcloud.Server, network int64) cloud.Server {
	server := cloud.Server{
		ID: idText(s.ID), Name: s.Name,
		UID: s.Labels[cloud.UIDLabel], Cluster: s.Labels[cloud.ClusterLabel], Slot: s.Labels[cloud.SlotLabel],
		Type: s.ServerType.Name, Location: s.Location.Name,
		Address: addressOn(s, network),
	}
	server.Running = s.Status == hcloud.ServerStatusRunning || s.Status == hcloud.ServerStatusMigrating
	server.Running = server.Running && len(s.PrivateNet) > 0
	if d.owns(s.Labels) {
		server.Running = server.Running && server.Address.IsValid()
	} else if !server.Address.IsValid() && len(s.PrivateNet) > 0 && server.Cluster == d.Config.Name {
		server.Address = addrOf(s.PrivateNet[0].IP)
	}
	if v4 := s.PublicNet.IPv4; !v4.IsUnspecified() {
		server.IPv4 = addrOf(v4.IP)
	}
	if v6 := s.PublicNet.IPv6; !v6.IsUnspecified() {
		server.IPv6 = addrOf(v6.IP).Next() // Hetzner reports a /64, and its images take the first address
	}
	return server
}

func addressOn(s *hcloud.Server, network int64) netip.Addr {
	if private := s.PrivateNetFor(&hcloud.Network{ID: network}); private != nil {
		return addrOf(private.IP)
	}
	return netip.Addr{}
}

func (p *project) networkID() int64 {
	if p.network == nil {
		return 0
	}
	return p.network.ID
}

// taken lists the addresses of load balancers and servers' aliases.
func (p *project) taken() (addresses []netip.Addr) {
	for _, b := range p.balancers {
		if private := b.PrivateNetFor(&hcloud.Network{ID: p.networkID()}); private != nil {
			addresses = append(addresses, addrOf(private.IP))
		}
	}
	for _, s := range p.servers {
		if private := s.PrivateNetFor(&hcloud.Network{ID: p.networkID()}); private != nil {
			for _, alias := range private.Aliases {
				addresses = append(addresses, addrOf(alias))
			}
		}
	}
	return addresses
}

// serverOf returns nil for a machine that has none.
func (p *project) serverOf(m *cloud.Machine) *hcloud.Server {
	return find(p.servers, func(s *hcloud.Server) bool { return m.Server != nil && idText(s.ID) == m.Server.ID })
}

// serverName falls back on the ID for a server that has been made since.
func (p *project) serverName(id int64) string {
	if s := find(p.servers, func(s *hcloud.Server) bool { return s.ID == id }); s != nil {
		return s.Name
	}
	return idText(id)
}

func find[T any](all []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

func idText(id int64) string { return strconv.FormatInt(id, 10) }
