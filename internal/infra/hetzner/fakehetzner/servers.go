package fakehetzner

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type publicAddress struct {
	ID      int64  `json:"id"`
	IP      string `json:"ip"`
	Blocked bool   `json:"blocked"`
	// DNSPtr is a name for IPv4, and null for IPv6.
	DNSPtr *string `json:"dns_ptr"`
}

type attachment struct {
	Network int64      `json:"network"`
	IP      netip.Addr `json:"ip"`
}

type appliedFirewall struct {
	ID     int64  `json:"id"`
	Status string `json:"status"`
}

type server struct {
	identity
	Status     string     `json:"status"`
	Locked     bool       `json:"locked"`
	ServerType serverType `json:"server_type"`
	Image      *image     `json:"image"`
	Location   location   `json:"location"`
	PublicNet  struct {
		IPv4        *publicAddress    `json:"ipv4"`
		IPv6        *publicAddress    `json:"ipv6"`
		FloatingIPs [0]int64          `json:"floating_ips"`
		Firewalls   []appliedFirewall `json:"firewalls"`
	} `json:"public_net"`
	PrivateNet []attachment `json:"private_net"`
	Group      *group       `json:"placement_group"`
	Protection struct {
		protection
		Rebuild bool `json:"rebuild"`
	} `json:"protection"`
	DiskSize        int  `json:"primary_disk_size"`
	RescueEnabled   bool `json:"rescue_enabled"`
	BackupWindow    null `json:"backup_window"`
	ISO             null `json:"iso"`
	IncludedTraffic null `json:"included_traffic"`
	IngoingTraffic  null `json:"ingoing_traffic"`
	OutgoingTraffic null `json:"outgoing_traffic"`

	userData string
	keys     []string
}

func (s *server) public() bool { return s.PublicNet.IPv4 != nil || s.PublicNet.IPv6 != nil }

func (s *server) has(firewall int64) bool {
	return slices.Contains(s.PublicNet.Firewalls, appliedFirewall{firewall, "applied"})
}

func (f *Fake) routeServers() {
	serve(f, &f.servers, "server")
	f.route("POST /v1/servers", decoded(f.createServer))
	on(f, &f.servers, "POST /v1/servers/{id}/actions/poweron", func(s *server, _ noBody) reply { return started(f.powerOn(s)) })
	on(f, &f.servers, "POST /v1/servers/{id}/actions/attach_to_network", func(s *server, request schema.ServerActionAttachToNetworkRequest) reply {
		if slices.ContainsFunc(s.PrivateNet, func(a attachment) bool { return a.Network == request.Network }) {
			return refusal(http.StatusConflict, "server_already_attached", "the server is already attached to the network")
		}
		if n := f.networks.byID(request.Network); n != nil && len(n.Servers) >= networkServers {
			return violation(http.StatusForbidden, "resource_limit_exceeded", "a network holds %d servers", networkServers)
		}
		if answer, ok := f.attach(&s.PrivateNet, request.Network, request.IP, s.Location); !ok {
			return answer
		}
		return started(f.start("attach_to_network", "server", s.ID, nil))
	})
	on(f, &f.servers, "DELETE /v1/servers/{id}", func(s *server, _ noBody) reply {
		if s.Protection.Delete {
			return refusal(http.StatusLocked, "protected", "the server is protected")
		}
		s.Status = "deleting"
		return found(envelope{"action": f.start("delete_server", "server", s.ID, func() { f.dropServer(s) })})
	})
}

// powerOn fails in its action, and not in its request, for a server with no interface.
func (f *Fake) powerOn(s *server) *action {
	if !s.public() && len(s.PrivateNet) == 0 {
		a := f.start("start_server", "server", s.ID, nil)
		a.failure = &problem{"invalid_input", "the server has no network interface, so it cannot start"}
		return a
	}
	if s.Status != "running" {
		s.Status = "starting"
	}
	return f.start("start_server", "server", s.ID, func() { s.Status = "running" })
}

// dropServer also deletes the addresses that have auto-delete, and frees the other addresses and the volumes.
func (f *Fake) dropServer(s *server) {
	f.servers.remove(s)
	f.addresses = slices.DeleteFunc(f.addresses, func(a *primaryIP) bool {
		if a.AssigneeID == nil || *a.AssigneeID != s.ID {
			return false
		}
		a.AssigneeID, a.AssigneeType = nil, "unassigned"
		return a.AutoDelete
	})
	for _, v := range f.volumes {
		if v.Server != nil && *v.Server == s.ID {
			v.Server = nil
		}
	}
	for _, b := range f.balancers {
		b.Targets = slices.DeleteFunc(b.Targets, func(t target) bool { return t.Server.ID == s.ID })
	}
}

func (f *Fake) newServer(n naming, t serverType, i *image, l location) *server {
	s := &server{identity: f.identify(n.Name, n.Labels), Status: "initializing", ServerType: t, Image: i, Location: l, DiskSize: t.Disk, PrivateNet: []attachment{}}
	s.PublicNet.Firewalls = []appliedFirewall{}
	return s
}

// enabled reads a flag that is true when left out.
func enabled(flag *bool) bool { return *cmp.Or(flag, new(true)) }
