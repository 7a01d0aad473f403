package cloud

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

const addressesStep = "infra/addresses"

// Addresses at either end of a range are the cloud's and the driver's.
const (
	keptFirst, keptLast = 4, 8
	firstChosen         = 10
)

func advance(address netip.Addr, n int) netip.Addr {
	for range n {
		address = address.Next()
	}
	return address
}

func usable(subnet netip.Prefix, address netip.Addr) bool {
	return subnet.Contains(address) && !address.Less(advance(subnet.Addr(), keptFirst)) && subnet.Contains(advance(address, keptLast))
}

// assignAddresses keeps every recorded address, and gives each other machine the file's or the first free one.
func (e *estate) assignAddresses() {
	holders := map[netip.Addr]string{}
	for _, address := range e.sighting.Taken {
		holders[address] = "something else on the network"
	}
	for _, s := range e.sighting.Servers {
		holders[s.Address] = "server " + s.Name
	}
	for _, m := range e.machines {
		// Without a state, the servers say what the nodes are called.
		if s := e.serverFor(m); s != nil && m.identity.PrivateAddress == "" {
			m.Address = s.Address
		}
		if e.serverFor(m) != nil || holders[m.Address] == "" {
			holders[m.Address] = m.Slot
		} else if m.pool != nil && m.Address.IsValid() {
			e.displace(m, holders[m.Address])
		}
	}
	for _, m := range e.machines {
		if m.wantedAddress.IsValid() {
			e.reserve(m, holders)
		}
	}
	for _, m := range e.machines {
		if subnet := e.traits.Range(m.Location, m.Private); !m.Address.IsValid() {
			m.Address = advance(subnet.Addr(), firstChosen)
			for holders[m.Address] != "" {
				m.Address = m.Address.Next()
			}
			if holders[m.Address] = m.Slot; !usable(subnet, m.Address) {
				e.refuse("%s has no address left for %s", subnet, m.Slot)
			}
		}
		if m.Node = m.Slot; e.traits.NodeName != nil && m.Slot != bastionSlot {
			m.Node = e.traits.NodeName(m.Address)
		}
	}
}

func (e *estate) displace(m *machine, holder string) {
	next := "free that address"
	if m.Slot != bastionSlot {
		next += ", or run slipway replace " + m.Node + ", which gives it another"
	}
	e.displaced = append(e.displaced, fail.Refused.Errorf("%s cannot have its address, %s, which %s now holds", m.Slot, m.Address, holder).Then("%s", next))
}

func (e *estate) reserve(m *machine, holders map[netip.Addr]string) {
	address, subnet := m.wantedAddress, e.traits.Range(m.wanted.Location, m.wanted.Private)
	switch holder := holders[address]; {
	case !usable(subnet, address):
		e.refuse("%s cannot have %s; in %s it needs one of %s, but for the first %d and the last %d", m.Slot, address, m.wanted.Location, subnet, keptFirst, keptLast)
	case holder != "" && holder != m.Slot:
		e.refuse("%s cannot have %s, which %s holds", m.Slot, address, holder)
	}
	if holders[address] = m.Slot; !m.Address.IsValid() {
		m.Address = address
	}
}

// serverFor is the machine's own, or else the one that a cluster of the same name has in its place.
func (e *estate) serverFor(m *machine) *Server {
	i := slices.IndexFunc(e.sighting.Servers, func(s Server) bool { return e.namesake(s) && s.Slot == m.Slot })
	if m.Server != nil || i < 0 {
		return m.Server
	}
	return &e.sighting.Servers[i]
}

func (e *estate) namesake(s Server) bool {
	return s.Cluster == e.Config.Name && s.UID != "" && s.UID != e.UID
}

func (e *estate) refuse(format string, args ...any) {
	e.problems = append(e.problems, fmt.Errorf(format, args...))
}

// addressSteps saves each address before anything holds it, so that no later run can give it to another.
func (e *estate) addressSteps() []plan.Step {
	var changes []plan.Change
	var unsaved []*machine
	for _, m := range e.machines {
		if m.pool != nil && m.identity.PrivateAddress != m.Address.String() {
			unsaved = append(unsaved, m)
			changes = append(changes, plan.Change{Action: plan.Create, Subject: "address of " + m.Slot, Detail: m.Address.String()})
		}
	}
	if e.record.Destroying {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "state", Detail: "the cluster is no longer being destroyed"})
	}
	if len(changes) == 0 {
		return nil
	}
	return []plan.Step{{
		ID: addressesStep, Summary: "record the machines' private addresses", Changes: changes, Next: "apply again",
		Run: func(ctx context.Context) error {
			return e.Ledger.Write(ctx, func(r *infra.Record) {
				r.Network, r.Region, r.Destroying = e.file.Network, e.file.Region, false
				for _, m := range unsaved {
					// A machine that was never made may have had another name.
					maps.DeleteFunc(r.Machines, func(_ string, old infra.Identity) bool { return old.Server.Slot == m.Slot })
					identity := m.identity
					identity.Address, identity.PrivateAddress = m.Address.String(), m.Address.String()
					if m.Server == nil {
						identity.Server = m.making("")
					}
					setIdentity(r, m.Node, identity)
				}
			})
		},
	}}
}
