package fakehetzner

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	groupSize       = 10
	serverFirewalls = 5
	largestUserData = 32 << 10
)

var hostName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9.-]{0,61}[A-Za-z0-9])?$`)

type serverRequest struct {
	naming
	ServerType schema.IDOrName                `json:"server_type"`
	Image      schema.IDOrName                `json:"image"`
	Location   string                         `json:"location"`
	UserData   string                         `json:"user_data"`
	SSHKeys    []int64                        `json:"ssh_keys"`
	Networks   []int64                        `json:"networks"`
	Firewalls  []schema.ServerCreateFirewalls `json:"firewalls"`
	Group      int64                          `json:"placement_group"`
	Start      *bool                          `json:"start_after_create"`
	PublicNet  struct {
		IPv4 *bool `json:"enable_ipv4"`
		IPv6 *bool `json:"enable_ipv6"`
	} `json:"public_net"`
}

func (f *Fake) createServer(request serverRequest) reply {
	if answer, ok := f.servers.admit(request.naming); !ok {
		return answer
	}
	s, answer := f.chooseServer(request)
	if s == nil {
		return answer
	}
	if answer, ok := f.equip(s, request); !ok {
		return answer
	}
	if enabled(request.PublicNet.IPv4) {
		s.PublicNet.IPv4 = f.assign(s, "ipv4")
	}
	if enabled(request.PublicNet.IPv6) {
		s.PublicNet.IPv6 = f.assign(s, "ipv6")
	}
	f.servers = append(f.servers, s)
	create, next := f.start("create_server", "server", s.ID, func() { s.Status = "off" }), []*action{}
	create.ends = create.Started.Add(10 * f.settings.Delay)
	if f.createFailure != "" {
		create.failure, create.then, f.createFailure = &problem{f.createFailure, "the server could not be made"}, func() { f.dropServer(s) }, ""
	}
	if len(request.Firewalls) > 0 {
		next = append(next, f.start("apply_firewall", "server", s.ID, nil))
	}
	if enabled(request.Start) {
		next = append(next, f.powerOn(s))
	}
	for _, a := range next {
		a.ends = create.ends.Add(f.settings.Delay)
	}
	var password *string
	if len(s.keys) == 0 {
		password = new("mailed to the owner")
	}
	return created(envelope{"server": s, "action": create, "next_actions": next, "root_password": password})
}

// chooseServer returns nil unless the type, image and location go together.
func (f *Fake) chooseServer(request serverRequest) (*server, reply) {
	types := serverTypes()
	l, known := findLocation(request.Location)
	t := slices.IndexFunc(types, func(t serverType) bool { return t.ID == request.ServerType.ID || t.Name == request.ServerType.Name })
	if !known || t < 0 {
		return nil, invalid("unknown location or server type")
	}
	i := slices.IndexFunc(f.images, func(i *image) bool {
		return i.Architecture == types[t].Architecture && (i.ID == request.Image.ID || i.Name != nil && *i.Name == request.Image.Name)
	})
	switch {
	case !hostName.MatchString(request.Name):
		return nil, invalid("%s is not a host name", request.Name)
	case len(request.UserData) > largestUserData:
		return nil, invalid("user_data is over %d bytes", largestUserData)
	case i < 0 || f.images[i].DiskSize > types[t].Disk:
		return nil, invalid("no such image fits the server type")
	case !types[t].soldIn(l.Name):
		return nil, violation(http.StatusPreconditionFailed, "resource_unavailable", "%s is not available in %s", types[t].Name, l.Name)
	}
	s := f.newServer(request.naming, types[t], f.images[i], l)
	s.userData = request.UserData
	return s, reply{}
}

// equip gives the server what the request refers to.
func (f *Fake) equip(s *server, request serverRequest) (reply, bool) {
	for _, id := range request.SSHKeys {
		k := f.keys.byID(id)
		if k == nil {
			return invalid("no SSH key %d", id), false
		}
		s.keys = append(s.keys, k.PublicKey)
	}
	for _, wanted := range request.Firewalls {
		switch {
		case f.firewalls.byID(wanted.Firewall) == nil || len(request.Firewalls) > serverFirewalls:
			return invalid("no firewall %d, or too many", wanted.Firewall), false
		case !enabled(request.PublicNet.IPv4) && !enabled(request.PublicNet.IPv6):
			return noPublicInterface(), false
		}
		s.PublicNet.Firewalls = append(s.PublicNet.Firewalls, appliedFirewall{wanted.Firewall, "applied"})
	}
	for _, id := range request.Networks {
		if answer, ok := f.attach(&s.PrivateNet, id, nil, s.Location); !ok {
			return answer, false
		}
	}
	if request.Group != 0 {
		if s.Group = f.groups.byID(request.Group); s.Group == nil || len(s.Group.Servers) >= groupSize {
			return violation(http.StatusUnprocessableEntity, "placement_error", "placement group %d is full or does not exist", request.Group), false
		}
	}
	return reply{}, true
}
