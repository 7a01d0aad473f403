package cloud

import (
	"context"
	"fmt"
	"maps"
	"net/netip"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

const addressesStep = "infra/addresses"

const (
	// reservedFirst and reservedLast count the addresses at either end of a subnet that are left to the cloud and the driver.
	reservedFirst, reservedLast = 4, 8
	// firstChosen is the offset in a subnet from which slipway chooses addresses.
	firstChosen = 10
)

func advance(address netip.Addr, n int) netip.Addr {
	for range n {
		address = address.Next()
	}
	return address
}

// usable reports whether a machine may have that address of the subnet.
func usable(subnet netip.Prefix, address netip.Addr) bool {
	first := advance(subnet.Addr(), reservedFirst)
	return subnet.Contains(address) && !address.Less(first) && subnet.Contains(advance(address, reservedLast))
}

// addressHolders names what holds each private address: a machine's slot, or a description of something else.
type addressHolders map[netip.Addr]string

// assignAddresses keeps every recorded address, and gives each other machine the file's or the first free one.
// It also names the nodes, since some clouds name them after their addresses.
func (o *observed) assignAddresses() {
	holders := addressHolders{}
	for _, address := range o.inventory.Taken {
		holders[address] = "something else on the network"
	}
	for _, s := range o.inventory.Servers {
		holders[s.Address] = "server " + s.Name
	}
	for _, m := range o.machines {
		o.keepAddress(m, holders)
	}
	for _, m := range o.machines {
		if m.wantedAddress.IsValid() {
			o.reserveWantedAddress(m, holders)
		}
	}
	for _, m := range o.machines {
		if !m.Address.IsValid() {
			o.chooseAddress(m, holders)
		}
		m.Node = m.Slot
		if o.properties.NodeName != nil && !m.isBastion() {
			m.Node = o.properties.NodeName(m.Address)
		}
	}
}

// keepAddress marks the machine's present address as its own, or notes that something else has taken it.
func (o *observed) keepAddress(m *machine, holders addressHolders) {
	server := o.serverInSlot(m)
	if server != nil && m.identity.PrivateAddress == "" {
		// Without a state, the servers' addresses say what the nodes are called.
		m.Address = server.Address
	}
	holder := holders[m.Address]
	if server != nil || holder == "" {
		holders[m.Address] = m.Slot
		return
	}
	if !m.inFile() || !m.Address.IsValid() {
		return
	}
	next := "free that address"
	if !m.isBastion() {
		next += ", or run slipway replace " + m.Node + ", which gives it another"
	}
	conflict := fail.Refused.Errorf("%s cannot have its address, %s, which %s now holds", m.Slot, m.Address, holder).
		Then("%s", next)
	o.addressConflicts = append(o.addressConflicts, conflict)
}

// reserveWantedAddress marks the address that the file gives the machine as its own.
func (o *observed) reserveWantedAddress(m *machine, holders addressHolders) {
	address := m.wantedAddress
	subnet := o.properties.Range(m.wanted.Location, m.wanted.Private)
	switch holder := holders[address]; {
	case !usable(subnet, address):
		o.addProblem("%s cannot have %s; in %s it needs one of %s, but for the first %d and the last %d",
			m.Slot, address, m.wanted.Location, subnet, reservedFirst, reservedLast)
	case holder != "" && holder != m.Slot:
		o.addProblem("%s cannot have %s, which %s holds", m.Slot, address, holder)
	}
	holders[address] = m.Slot
	if !m.Address.IsValid() {
		m.Address = address
	}
}

// chooseAddress gives the machine the first free address of its subnet.
func (o *observed) chooseAddress(m *machine, holders addressHolders) {
	subnet := o.properties.Range(m.Location, m.Private)
	m.Address = advance(subnet.Addr(), firstChosen)
	for holders[m.Address] != "" {
		m.Address = m.Address.Next()
	}
	holders[m.Address] = m.Slot
	if !usable(subnet, m.Address) {
		o.addProblem("%s has no address left for %s", subnet, m.Slot)
	}
}

// serverInSlot returns the machine's server, or else the one that a cluster of the same name has in that slot, or nil.
func (o *observed) serverInSlot(m *machine) *Server {
	if m.Server != nil {
		return m.Server
	}
	return First(o.inventory.Servers, func(s Server) bool { return o.ofSameNameCluster(s) && s.Slot == m.Slot })
}

// ofSameNameCluster reports whether the server has this cluster's name and another UID, as it does when the state is lost.
func (o *observed) ofSameNameCluster(s Server) bool {
	return s.Cluster == o.Config.Name && s.UID != "" && s.UID != o.UID
}

func (o *observed) addProblem(format string, args ...any) {
	o.problems = append(o.problems, fmt.Errorf(format, args...))
}

// addressSteps returns at most one step. It saves each address before anything holds it,
// so that no later run can give it to another.
func (o *observed) addressSteps() []plan.Step {
	var changes []plan.Change
	var unsaved []*machine
	for _, m := range o.machines {
		if m.inFile() && m.identity.PrivateAddress != m.Address.String() {
			unsaved = append(unsaved, m)
			changes = append(changes, plan.Change{Action: plan.Create, Subject: "address of " + m.Slot, Detail: m.Address.String()})
		}
	}
	if o.record.Destroying {
		changes = append(changes, plan.Change{
			Action: plan.Update, Subject: "state", Detail: "the cluster is no longer being destroyed",
		})
	}
	if len(changes) == 0 {
		return nil
	}
	save := func(r *infra.Record) {
		r.Network = o.file.Network
		r.Region = o.file.Region
		r.Destroying = false
		for _, m := range unsaved {
			m.saveAddress(r)
		}
	}
	return []plan.Step{{
		ID: addressesStep, Summary: "record the machines' private addresses", Changes: changes, Next: "run the command again",
		Plumbing: !o.record.Destroying,
		Run:      func(ctx context.Context) error { return o.Store.Write(ctx, save) },
	}}
}

func (m *machine) saveAddress(r *infra.Record) {
	// A machine that was never made may have had another name.
	maps.DeleteFunc(r.Machines, func(_ string, old infra.Identity) bool { return old.Server.Slot == m.Slot })
	identity := m.identity
	identity.Address = m.Address.String()
	identity.PrivateAddress = m.Address.String()
	if m.Server == nil {
		identity.Server = m.plannedServer("")
	}
	setIdentity(r, m.Node, identity)
}
