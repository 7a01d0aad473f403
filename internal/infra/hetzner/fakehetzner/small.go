package fakehetzner

import (
	"fmt"
	"net/http"
	"net/netip"

	"golang.org/x/crypto/ssh"

	"slipway/internal/infra/cloud/cloudtest"
)

type group struct {
	identity
	Type    string  `json:"type"`
	Servers []int64 `json:"servers"`
}

type key struct {
	identity
	Fingerprint string `json:"fingerprint"`
	PublicKey   string `json:"public_key"`
}

type keyRequest struct {
	naming
	PublicKey string `json:"public_key"`
}

type volume struct {
	identity
	Server      *int64     `json:"server"`
	Size        int        `json:"size"`
	Status      string     `json:"status"`
	Location    location   `json:"location"`
	LinuxDevice string     `json:"linux_device"`
	Format      null       `json:"format"`
	Protection  protection `json:"protection"`
}

type primaryIP struct {
	identity
	Type         string     `json:"type"`
	IP           string     `json:"ip"`
	AssigneeID   *int64     `json:"assignee_id"`
	AssigneeType string     `json:"assignee_type"`
	AutoDelete   bool       `json:"auto_delete"`
	Blocked      bool       `json:"blocked"`
	DNSPtr       [0]string  `json:"dns_ptr"`
	Location     location   `json:"location"`
	Protection   protection `json:"protection"`
}

func (f *Fake) routeRest() {
	serve(f, &f.volumes, "volume")
	serve(f, &f.addresses, "primary_ip")

	serve(f, &f.groups, "placement_group")
	f.route("POST /v1/placement_groups", decoded(func(request naming) reply {
		if answer, ok := f.groups.admit(request); !ok {
			return answer
		}
		g := &group{identity: f.identify(request.Name, request.Labels), Type: "spread"}
		f.groups = append(f.groups, g)
		return created(envelope{"placement_group": g})
	}))
	on(f, &f.groups, "DELETE /v1/placement_groups/{id}", func(g *group, _ noBody) reply {
		if len(g.Servers) > 0 {
			return refusal(http.StatusUnprocessableEntity, "resource_in_use", "placement group %d still has servers", g.ID)
		}
		f.groups.remove(g)
		return reply{status: http.StatusNoContent}
	})

	serve(f, &f.keys, "ssh_key")
	f.route("POST /v1/ssh_keys", decoded(f.createKey))
	on(f, &f.keys, "DELETE /v1/ssh_keys/{id}", func(k *key, _ noBody) reply {
		f.keys.remove(k)
		return reply{status: http.StatusNoContent}
	})
}

func (f *Fake) createKey(request keyRequest) reply {
	if answer, ok := f.keys.admit(request.naming); !ok {
		return answer
	}
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(request.PublicKey))
	if err != nil {
		return invalid("public_key: %v", err)
	}
	k := &key{f.identify(request.Name, request.Labels), ssh.FingerprintLegacyMD5(public), request.PublicKey}
	if f.keys.find(func(other *key) bool { return other.Fingerprint == k.Fingerprint }) != nil {
		return refusal(http.StatusConflict, "uniqueness_error", "a key with the same fingerprint exists")
	}
	f.keys = append(f.keys, k)
	return created(envelope{"ssh_key": k})
}

// assign makes a primary IP that goes when its server does.
func (f *Fake) assign(s *server, family string) *publicAddress {
	a := &primaryIP{identity: f.identify(fmt.Sprint("primary_ip-", f.lastID+1), nil), Type: family, AssigneeID: &s.ID, AssigneeType: "server", AutoDelete: true, Location: s.Location}
	public := &publicAddress{ID: a.ID, IP: fmt.Sprintf("2001:db8:%x::/64", uint16(a.ID))}
	if family == "ipv4" {
		public.IP, public.DNSPtr = f.freeAddress().String(), new("")
	}
	a.IP, f.addresses = public.IP, append(f.addresses, a)
	return public
}

func (f *Fake) freeAddress() netip.Addr {
	taken := map[string]bool{}
	for _, a := range f.addresses {
		taken[a.IP] = true
	}
	for _, b := range f.balancers {
		taken[b.PublicNet.IPv4.IP.String()] = true
	}
	return cloudtest.FreeAddress(f.settings, func(address netip.Addr) bool { return taken[address.String()] })
}

func (s *server) publicIPv4() (address netip.Addr) {
	if v4 := s.PublicNet.IPv4; v4 != nil {
		address, _ = netip.ParseAddr(v4.IP)
	}
	return address
}
