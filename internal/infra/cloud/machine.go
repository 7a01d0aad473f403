package cloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// machineSteps returns at most one, after which the machine runs and its identity is recorded.
func (e *estate) machineSteps(m *machine, after []string) []plan.Step {
	subject := "server " + e.account.Name(m.Slot)
	step := plan.Step{ID: infra.MachineStep(m.Node), Node: m.Node, After: after, Next: "fix the cause, then apply again"}
	switch {
	case m.pool == nil && m.Slot == bastionSlot:
		return e.bastionRemoval(step.ID, "")
	case m.pool == nil, m.status == infra.Unusable, m.status != infra.Running && m.outdated != "" && m.Slot != bastionSlot:
		return nil
	case m.status == infra.Absent, m.Slot == bastionSlot && m.outdated != "":
		step.Summary, step.Run = "create "+subject, func(ctx context.Context) error { return e.create(ctx, m) }
		if m.Server != nil {
			why := cmp.Or(m.outdated, "its first boot did not end well")
			step.Summary, step.Changes = "replace "+subject, []plan.Change{{Action: plan.Delete, Subject: subject, Detail: why}}
		}
		detail := fmt.Sprintf("%s, %s, in %s, at %s", m.wanted.Type, m.wanted.Image, m.wanted.Location, m.Address)
		step.Summary += " (" + m.wanted.Type + ")"
		step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: subject, Detail: detail, Basis: m.Boot.ID})
		return []plan.Step{step}
	}
	changes, mend := e.driver.Mend(&m.Machine)
	step.Summary, step.Changes = "update "+subject, changes
	finish := func(context.Context) error { return nil }
	switch {
	case m.status == infra.Unpinned:
		step.Summary, finish = "finish the first boot of "+subject, func(ctx context.Context) error { return e.launch(ctx, &m.Machine, nil) }
		step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: "host key pin"})
	case m.status == infra.Stopped:
		step.Summary, finish = "start "+subject, func(ctx context.Context) error { return e.launch(ctx, &m.Machine, nil) }
		step.Changes = append(step.Changes, plan.Change{Action: plan.Start, Subject: subject})
	case sighted(m.identity, *m.Server) != m.identity:
		finish = func(ctx context.Context) error {
			_, err := e.edit(ctx, m.Node, func(id *infra.Identity) { *id = sighted(*id, *m.Server) })
			return err
		}
		step.Changes = append(step.Changes, plan.Change{Action: plan.Update, Subject: "record of " + subject, Detail: m.Server.Type + " at " + loginAddress(*m.Server)})
	case len(changes) == 0:
		return nil
	}
	step.Run = func(ctx context.Context) error {
		if len(changes) > 0 {
			if err := mend(ctx); err != nil {
				return err
			}
		}
		return finish(ctx)
	}
	return []plan.Step{step}
}

// making is the record of a server that is about to be made.
func (m *machine) making(seed string) infra.Server {
	return infra.Server{
		Slot: m.Slot, Type: m.wanted.Type, Image: m.wanted.Image, Disk: m.wanted.Disk, Location: m.wanted.Location, Private: m.wanted.Private,
		ControlPlane: m.ControlPlane, Arch: m.Boot.Arch, Family: m.Boot.Family, Seed: seed,
	}
}

// reachable takes the record's word that a server is private. Linode lists public addresses even for one that is.
func reachable(id infra.Identity, s Server) Server {
	if id.Server.Private {
		s.IPv4, s.IPv6 = netip.Addr{}, netip.Addr{}
	}
	return s
}

func sighted(id infra.Identity, s Server) infra.Identity {
	s = reachable(id, s)
	id.ID, id.Address, id.Server.Type, id.Server.IPv6 = s.ID, loginAddress(s), s.Type, s.IPv6
	return id
}

// create first deletes a server that holds nothing: a bastion, or one whose first boot failed.
func (e *estate) create(ctx context.Context, m *machine) (err error) {
	order := m.Machine
	if order.Server != nil {
		// Its successor has the same address, so the load balancer stays as it is.
		order.ControlPlane = false
		if err := e.driver.Remove(ctx, &order); err != nil {
			return err
		}
		if m.Slot == bastionSlot {
			// A deleted server closes nothing, so whatever went through it would hang.
			e.hangUp(func(name string) bool { return name == bastionSlot || identityIn(e.record, name).Server.Private })
		}
	}
	order.Server, order.Shape, order.ControlPlane = nil, m.wanted, m.ControlPlane
	// An earlier create may have succeeded without showing yet, so its host key stays the one to expect.
	seed := m.identity.Server.Seed
	if seed == "" || m.identity.ID != "" {
		seed = rand.Text()
	}
	if _, err := e.edit(ctx, m.Node, func(id *infra.Identity) {
		*id = infra.Identity{Address: id.PrivateAddress, PrivateAddress: id.PrivateAddress, Server: m.making(seed)}
		id.Server.UserKeys = strings.Join(e.userKeys, "\n")
	}); err != nil {
		return err
	}
	e.mu.Lock()
	invitation := e.invitations[m.Node]
	e.mu.Unlock()
	userData, err := e.userData(m, firstKey(seed), invitation)
	if err != nil {
		return err
	}
	order.Token = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, seed, order.Shape)))
	return e.launch(ctx, &order, userData)
}

func (e *estate) launch(ctx context.Context, m *Machine, userData []byte) error {
	server, err := e.driver.Launch(ctx, m, userData)
	if err != nil {
		return err
	}
	identity, err := e.edit(ctx, m.Node, func(id *infra.Identity) { *id = sighted(*id, server) })
	if err != nil || identity.Server.Seed == "" {
		return err
	}
	return e.pin(ctx, m.Node, identity)
}

// pin trades the injected host key, which pods can read in the user data, for one that has never left the machine.
// The new one is saved before the machine serves it, and the old is forgotten only afterwards.
func (e *estate) pin(ctx context.Context, machine string, identity infra.Identity) error {
	target, hostKey := e.target(identity, firstKey(identity.Server.Seed).line), identity.HostKey
	if hostKey == "" {
		var err error
		if hostKey, err = e.contact.Greet(ctx, target); errors.Is(err, ErrFirstBoot) {
			_, saveErr := e.edit(ctx, machine, func(id *infra.Identity) { id.Server.Failed = true })
			return fail.Failed.Errorf("%w", errors.Join(err, saveErr)).
				Then("fix the cause, then apply again, which makes the server anew; until then, slipway ssh %s opens a shell there", machine)
		} else if err != nil {
			return err
		}
		if _, err := e.edit(ctx, machine, func(id *infra.Identity) { id.HostKey = hostKey }); err != nil {
			return err
		}
	}
	if err := e.contact.Switch(ctx, target, hostKey); err != nil {
		return err
	}
	_, err := e.edit(ctx, machine, func(id *infra.Identity) { id.Server.Seed = "" })
	return err
}
