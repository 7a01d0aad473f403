package cloud

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
)

// estate sets the file and the record beside what the cloud holds.
type estate struct {
	*Provider
	record   infra.Record
	sighting Sighting
	// machines are the file's in its order, those that have left it, and the bastion.
	machines []*machine
	// strays carry the cluster's UID and are no machine of it.
	strays []Server
	// userKeys are as in authorized_keys.
	userKeys []string
	// problems stop a plan, but not a look.
	problems []error
	// displaced are the problems that a replacement solves.
	displaced []error
}

type machine struct {
	Machine
	// pool is nil for a machine that has left the file, and has no roles for the bastion.
	pool *config.Pool
	// wanted is the shape that the file asks for, and wantedAddress is valid if it asks for one.
	wanted        Shape
	wantedAddress netip.Addr
	identity      infra.Identity
	status        infra.Status
	trouble       error
	// outdated says why only a replacement can bring it in line.
	outdated string
	// newArch is the architecture that such a replacement would have.
	newArch string
}

func (e *estate) machine(name string) *machine {
	if i := slices.IndexFunc(e.machines, func(m *machine) bool { return m.Node == name }); i >= 0 {
		return e.machines[i]
	}
	return nil
}

// survey contacts nothing. Without a sighting, it takes the record's word for what exists.
func (p *Provider) survey(sighting *Sighting) *estate {
	e := &estate{Provider: p, record: p.Ledger.Read()}
	if sighting == nil {
		sighting = recalled(e.record, p.UID)
	}
	e.sighting = *sighting
	keys, err := p.Config.PublicKeys()
	for _, key := range keys {
		e.userKeys = append(e.userKeys, host.KeyLine(key))
	}
	e.problems = append(e.problems, err)
	slots := map[string]string{}
	for name, identity := range e.record.Machines {
		slots[identity.Server.Slot] = name
	}
	for _, n := range p.Config.Nodes() {
		index, _ := strconv.Atoi(strings.TrimPrefix(n.Name, n.Pool.Name+"-"))
		e.add(n.Name, slots[n.Name], n.Pool, index-1)
		delete(slots, n.Name)
	}
	for _, slot := range slices.Sorted(maps.Keys(slots)) {
		e.add(slot, slots[slot], nil, 0)
	}
	if slices.ContainsFunc(e.machines, func(m *machine) bool { return m.Private && m.Server != nil || m.wanted.Private }) {
		e.add(bastionSlot, bastionSlot, &config.Pool{Machines: config.Machines{Type: p.file.BastionType, Image: config.Debian13}}, 0)
	} else if e.record.Bastion != (infra.Identity{}) {
		e.add(bastionSlot, bastionSlot, nil, 0)
	}
	if bastion := e.machine(bastionSlot); bastion != nil {
		// It is no node, so nothing else reports this.
		e.problems = append(e.problems, bastion.trouble)
	}
	for _, s := range e.sighting.Servers {
		if s.UID == p.UID && !slices.ContainsFunc(e.machines, func(m *machine) bool { return m.Server != nil && m.Server.ID == s.ID }) {
			e.strays = append(e.strays, s)
		}
	}
	e.assignAddresses()
	return e
}

// recalled is what the record says that the cloud holds.
func recalled(r infra.Record, uid string) *Sighting {
	sighting := &Sighting{Balancer: r.Balancer.Host()}
	for _, identity := range append(slices.Collect(maps.Values(r.Machines)), r.Bastion) {
		if made := identity.Server; identity.ID != "" {
			s := Server{ID: identity.ID, UID: uid, Slot: made.Slot, Type: made.Type, Location: made.Location, Running: true}
			s.Address, _ = netip.ParseAddr(identity.PrivateAddress)
			if !made.Private {
				s.IPv4, _ = netip.ParseAddr(identity.Address)
			}
			sighting.Servers = append(sighting.Servers, s)
		}
	}
	return sighting
}

func (e *estate) add(slot, name string, pool *config.Pool, index int) {
	m := &machine{pool: pool, identity: identityIn(e.record, name), Machine: Machine{Slot: slot, Node: name}}
	made := m.identity.Server
	m.Shape = Shape{made.Type, made.Image, made.Disk, made.Location, made.Private}
	m.ControlPlane, m.Boot = made.ControlPlane, Image{Arch: made.Arch, Family: made.Family}
	m.Address, _ = netip.ParseAddr(m.identity.PrivateAddress)
	e.findServer(m)
	if pool != nil {
		e.describe(m, index)
	}
	e.machines = append(e.machines, m)
}

// findServer goes by the recorded ID, so that a label which someone removed can be put back.
func (e *estate) findServer(m *machine) {
	m.status = infra.Absent
	i := slices.IndexFunc(e.sighting.Servers, func(s Server) bool { return s.ID == m.identity.ID })
	if i < 0 {
		i = slices.IndexFunc(e.sighting.Servers, func(s Server) bool { return s.UID == e.UID && s.Slot == m.Slot })
	}
	if i < 0 {
		return
	}
	m.Server = &e.sighting.Servers[i]
	*m.Server = reachable(m.identity, *m.Server)
	m.Type, m.Location = m.Server.Type, m.Server.Location
	switch id := m.identity; {
	case id.ID != "" && id.ID != m.Server.ID:
		m.status, m.trouble = infra.Unusable, fail.Refused.Errorf("server %s has the cluster's labels, but its ID is %s and the recorded one is %s", m.Server.Name, m.Server.ID, id.ID).
			Then("if the state is out of date, fetch the newest or run slipway recover; otherwise delete that server")
	case id.HostKey == "" && id.Server.Seed == "":
		m.status, m.trouble = infra.Unusable, fail.Refused.Errorf("server %s is the cluster's, but the state does not hold its host key", m.Server.Name).
			Then("fetch the newest state or run slipway recover; otherwise delete that server")
	case id.Server.Failed:
	case id.Server.Seed != "":
		m.status = infra.Unpinned
	case !m.Server.Running:
		m.status = infra.Stopped
	default:
		m.status = infra.Running
	}
}

// describe fills in what the file says of the pool's machine at that index.
func (e *estate) describe(m *machine, index int) {
	pool := m.pool
	m.ControlPlane, m.Firewall = slices.Contains(pool.Roles, config.ControlPlane), e.firewallFor(pool.Roles).Name
	if m.Slot != bastionSlot {
		m.Group = fmt.Sprintf("%s-%d", pool.Name, index/e.traits.GroupSize+1)
	}
	if index < len(pool.PrivateAddresses) {
		m.wantedAddress = pool.PrivateAddresses[index]
	}
	locations := e.file.Locations
	if pool.Location != "" {
		locations = []string{pool.Location}
	}
	// A machine stays where it is if it may. The rest take turns, among the locations that hold their address.
	candidates := slices.Concat(slices.DeleteFunc([]string{m.Location}, func(l string) bool { return !slices.Contains(locations, l) }), locations[index%len(locations):], locations)
	fitting := slices.IndexFunc(candidates, func(l string) bool { return e.traits.Range(l, pool.Private).Contains(m.wantedAddress) })
	m.wanted = Shape{pool.Type, pool.Image, pool.Disk, candidates[max(fitting, 0)], pool.Private}

	moves := !e.traits.Range(m.wanted.Location, m.wanted.Private).Contains(m.Address) || cmp.Or(m.wantedAddress, m.Address) != m.Address
	switch {
	case m.status == infra.Unusable:
		m.Shape = m.wanted
	case m.identity.HostKey != "":
		m.outdated = m.differences()
	case m.Server == nil || m.differences() != "":
		// slipway has put nothing on it, so it is made anew without more ado.
		if m.status, m.Shape = infra.Absent, m.wanted; moves {
			m.Address = netip.Addr{}
		}
	}
}

func (m *machine) differences() string {
	var found []string
	for _, key := range [][3]string{
		{"type", m.Type, m.wanted.Type},
		{"image", m.Image, m.wanted.Image},
		{"disk", diskText(m.Disk), diskText(m.wanted.Disk)},
		{"location", m.Location, m.wanted.Location},
		{"private", strconv.FormatBool(m.Private), strconv.FormatBool(m.wanted.Private)},
		{"address", m.Address.String(), cmp.Or(m.wantedAddress, m.Address).String()},
	} {
		if key[1] != key[2] {
			found = append(found, fmt.Sprintf("%s from %s to %s", key[0], key[1], key[2]))
		}
	}
	return strings.Join(found, ", ")
}

func diskText(gigabytes int) string {
	if gigabytes == 0 {
		return "the default"
	}
	return fmt.Sprintf("%d GB", gigabytes)
}
