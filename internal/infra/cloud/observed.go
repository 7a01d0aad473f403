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

// observed implements infra.Observation. It matches the machines of the file and the record with the cloud's servers.
type observed struct {
	connector
	// snapshot is nil for a sketch.
	snapshot   Snapshot
	properties Properties
	record     infra.Record
	inventory  Inventory
	// machines are the file's in its order, those that have left it, and the bastion.
	machines []*machine
	// orphans are servers that carry the cluster's UID and are no machine of it.
	orphans []Server
	// userKeys are as in authorized_keys.
	userKeys []string
	// problems make Plan and CanMake refuse. Some are nil.
	problems []error
	// addressConflicts make only Plan refuse, since replacing the machine solves them.
	addressConflicts []error
}

// machine is what the file, the record and the cloud say about one server.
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

func (m *machine) inFile() bool    { return m.pool != nil }
func (m *machine) isBastion() bool { return m.Slot == bastionSlot }

// vanished reports whether the machine's recorded server is gone.
func (m *machine) vanished() bool { return m.Server == nil && m.identity.ID != "" }

// machine returns the one with that node name, or nil.
func (o *observed) machine(name string) *machine {
	for _, m := range o.machines {
		if m.Node == name {
			return m
		}
	}
	return nil
}

// match pairs the machines of the file and the record with the inventory's servers. It contacts nothing.
func (p *Provider) match(record infra.Record, inventory *Inventory, properties Properties) *observed {
	o := &observed{connector: connector{Provider: p}, properties: properties, record: record, inventory: *inventory}
	o.inventory.Servers = slices.Clone(inventory.Servers)

	keys, err := p.Config.PublicKeys()
	o.problems = append(o.problems, err)
	for _, key := range keys {
		o.userKeys = append(o.userKeys, host.KeyLine(key))
	}
	o.addNodes()
	o.addBastion()
	o.findOrphans()
	o.assignAddresses()

	o.addresses = map[string]string{}
	for _, m := range o.machines {
		if m.status == infra.Running {
			o.addresses[m.Server.ID] = loginAddress(*m.Server)
		}
	}
	return o
}

// recordedInventory is what the record says that the cloud holds.
func recordedInventory(r infra.Record, uid string) *Inventory {
	inventory := &Inventory{Balancer: r.Balancer.Host()}
	for _, identity := range append(slices.Collect(maps.Values(r.Machines)), r.Bastion) {
		if identity.ID == "" {
			continue
		}
		made := identity.Server
		s := Server{ID: identity.ID, UID: uid, Slot: made.Slot, Type: made.Type, Location: made.Location, Running: true}
		s.Address, _ = netip.ParseAddr(identity.PrivateAddress)
		if !made.Private {
			s.IPv4, _ = netip.ParseAddr(identity.Address)
		}
		inventory.Servers = append(inventory.Servers, s)
	}
	return inventory
}

// addNodes adds the file's machines, and then those that only the record has.
func (o *observed) addNodes() {
	nodeBySlot := map[string]string{}
	for name, identity := range o.record.Machines {
		nodeBySlot[identity.Server.Slot] = name
	}
	for _, n := range o.Config.Nodes() {
		number, _ := strconv.Atoi(strings.TrimPrefix(n.Name, n.Pool.Name+"-"))
		o.add(n.Name, nodeBySlot[n.Name], n.Pool, number-1)
		delete(nodeBySlot, n.Name)
	}
	for _, slot := range slices.Sorted(maps.Keys(nodeBySlot)) {
		o.add(slot, nodeBySlot[slot], nil, 0)
	}
}

// addBastion adds the bastion if a private machine needs it, or if it is still on record.
func (o *observed) addBastion() {
	needsBastion := func(m *machine) bool { return m.Private && m.Server != nil || m.wanted.Private }
	var pool *config.Pool
	if slices.ContainsFunc(o.machines, needsBastion) {
		pool = &config.Pool{Machines: config.Machines{Type: o.file.BastionType, Image: config.Debian13}}
	} else if o.record.Bastion == (infra.Identity{}) {
		return
	}
	bastion := o.add(bastionSlot, bastionSlot, pool, 0)
	// It is no node, so nothing else reports its trouble.
	o.problems = append(o.problems, bastion.trouble)
}

func (o *observed) findOrphans() {
	for _, s := range o.inventory.Servers {
		hasServer := func(m *machine) bool { return m.Server != nil && m.Server.ID == s.ID }
		if s.UID == o.UID && !slices.ContainsFunc(o.machines, hasServer) {
			o.orphans = append(o.orphans, s)
		}
	}
}

// add adds the machine in a slot. name is its recorded one, if any, and index is its place in the pool.
func (o *observed) add(slot, name string, pool *config.Pool, index int) *machine {
	identity := identityIn(o.record, name)
	made := identity.Server
	m := &machine{pool: pool, identity: identity, Machine: Machine{
		Slot:         slot,
		Node:         name,
		Shape:        Shape{Type: made.Type, Image: made.Image, Disk: made.Disk, Location: made.Location, Private: made.Private},
		ControlPlane: made.ControlPlane,
		Boot:         Image{Arch: made.Arch, Family: made.Family},
	}}
	m.Address, _ = netip.ParseAddr(identity.PrivateAddress)
	m.Server = o.findServer(m)
	if m.Server != nil {
		*m.Server = withoutUnusedAddresses(identity, *m.Server)
		m.Type, m.Location = m.Server.Type, m.Server.Location
	}
	m.status, m.trouble = statusOf(identity, m.Server)
	if m.inFile() {
		o.readPool(m, index)
		o.compareShape(m)
	}
	o.machines = append(o.machines, m)
	return m
}

// findServer returns the machine's server, or nil. It tries the recorded ID before the labels,
// so that a label which someone removed can be put back.
func (o *observed) findServer(m *machine) *Server {
	return cmp.Or(
		First(o.inventory.Servers, func(s Server) bool { return s.ID == m.identity.ID }),
		First(o.inventory.Servers, func(s Server) bool { return s.UID == o.UID && s.Slot == m.Slot }),
	)
}

// statusOf compares a server, which may be nil, with its record. The error says why it is Unusable.
func statusOf(identity infra.Identity, server *Server) (infra.Status, error) {
	switch {
	case server == nil:
		return infra.Absent, nil
	case identity.ID != "" && identity.ID != server.ID:
		return infra.Unusable, fail.Refused.
			Errorf("server %s has the cluster's labels, but its ID is %s and the recorded one is %s",
				server.Name, server.ID, identity.ID).
			Then("if the state is out of date, fetch the newest, or move it away and run slipway recover; otherwise delete that server")
	case identity.HostKey == "" && identity.Server.Seed == "":
		return infra.Unusable, fail.Refused.Errorf("server %s is the cluster's, but the state does not hold its host key",
			server.Name).
			Then("fetch the newest state, or move this one away and run slipway recover; otherwise delete that server")
	case identity.Server.Failed:
		return infra.Absent, nil
	case identity.Server.Seed != "":
		return infra.Unpinned, nil
	case !server.Running:
		return infra.Stopped, nil
	}
	return infra.Running, nil
}

// readPool fills in what the file says of the pool's machine at that index.
func (o *observed) readPool(m *machine, index int) {
	pool := m.pool
	m.ControlPlane = slices.Contains(pool.Roles, config.ControlPlane)
	m.Firewall = o.firewallFor(pool.Roles).Name
	if !m.isBastion() {
		m.Group = fmt.Sprintf("%s-%d", pool.Name, index/o.properties.GroupSize+1)
	}
	if index < len(pool.PrivateAddresses) {
		m.wantedAddress = pool.PrivateAddresses[index]
	}
	m.wanted = Shape{
		Type: pool.Type, Image: pool.Image, Disk: pool.Disk, Location: o.chooseLocation(m, index), Private: pool.Private,
	}
}

// chooseLocation keeps a machine where it is if the file allows that, and spreads the others round-robin.
// A machine with a fixed address goes where that address is.
func (o *observed) chooseLocation(m *machine, index int) string {
	allowed := o.file.Locations
	if m.pool.Location != "" {
		allowed = []string{m.pool.Location}
	}
	var candidates []string
	if slices.Contains(allowed, m.Location) {
		candidates = append(candidates, m.Location)
	}
	candidates = slices.Concat(candidates, allowed[index%len(allowed):], allowed)
	for _, location := range candidates {
		if o.properties.Range(location, m.pool.Private).Contains(m.wantedAddress) {
			return location
		}
	}
	return candidates[0]
}

// compareShape marks a machine that differs from the file as outdated. One that slipway has put nothing on
// is instead taken for absent, and so is made anew with no replacement.
func (o *observed) compareShape(m *machine) {
	switch {
	case m.status == infra.Unusable:
		m.Shape = m.wanted
	case m.identity.HostKey != "":
		m.outdated = m.differences()
	case m.Server == nil || m.differences() != "":
		m.status = infra.Absent
		m.Shape = m.wanted
		inSubnet := o.properties.Range(m.wanted.Location, m.wanted.Private).Contains(m.Address)
		fileWantsAnother := m.wantedAddress.IsValid() && m.wantedAddress != m.Address
		if !inSubnet || fileWantsAnother {
			m.Address = netip.Addr{}
		}
	}
}

// differences describes how the machine differs from the file, or returns "".
func (m *machine) differences() string {
	var found []string
	for _, key := range []struct{ name, have, want string }{
		{"type", m.Type, m.wanted.Type},
		{"image", m.Image, m.wanted.Image},
		{"disk", diskText(m.Disk), diskText(m.wanted.Disk)},
		{"location", m.Location, m.wanted.Location},
		{"private", strconv.FormatBool(m.Private), strconv.FormatBool(m.wanted.Private)},
		{"address", m.Address.String(), cmp.Or(m.wantedAddress, m.Address).String()},
	} {
		if key.have != key.want {
			found = append(found, fmt.Sprintf("%s from %s to %s", key.name, key.have, key.want))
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
