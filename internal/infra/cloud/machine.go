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

// joinFunc is infra.Inputs.Join. It may be nil.
type joinFunc func(machine string) infra.JoinConfig

// machineSteps returns at most one step, after which the machine runs and its identity is recorded. It waits for nothing yet.
// For a bastion that is no longer needed, the step deletes it.
func (o *observed) machineSteps(m *machine, join joinFunc) []plan.Step {
	switch {
	case !m.inFile() && m.isBastion():
		return []plan.Step{o.deleteBastionStep(infra.MachineStep(bastionSlot), "")}
	case !m.inFile(), m.status == infra.Unusable:
		return nil
	case m.outdated != "" && m.isBastion():
		return []plan.Step{o.createStep(m, join)}
	case m.outdated != "" && m.status != infra.Running:
		// It is to be replaced, so it is not worth starting.
		return nil
	case m.status == infra.Absent:
		return []plan.Step{o.createStep(m, join)}
	}
	return o.updateSteps(m)
}

func (o *observed) serverSubject(m *machine) string { return "server " + o.account.Name(m.Slot) }

// createStep makes the machine's server, in place of any that it has.
func (o *observed) createStep(m *machine, join joinFunc) plan.Step {
	subject := o.serverSubject(m)
	verb := "create"
	var changes []plan.Change
	if m.Server != nil {
		verb = "replace"
		why := cmp.Or(m.outdated, "its first boot did not end well")
		changes = append(changes, plan.Change{Action: plan.Delete, Subject: subject, Detail: why})
	}
	detail := fmt.Sprintf("%s, %s, in %s, at %s", m.wanted.Type, m.wanted.Image, m.wanted.Location, m.Address)
	return plan.Step{
		ID:      infra.MachineStep(m.Node),
		Node:    m.Node,
		Summary: fmt.Sprintf("%s %s (%s)", verb, subject, m.wanted.Type),
		Changes: append(changes, plan.Change{Action: plan.Create, Subject: subject, Detail: detail, Basis: m.Boot.ID}),
		Next:    fixAndRepeat,
		Run:     func(ctx context.Context) error { return o.create(ctx, m, join) },
	}
}

// updateSteps returns at most one step, which repairs a server in place and starts it.
func (o *observed) updateSteps(m *machine) []plan.Step {
	subject := o.serverSubject(m)
	summary := "update " + subject
	var runs []func(context.Context) error
	changes, update := o.snapshot.Update(&m.Machine)
	if len(changes) > 0 {
		runs = append(runs, update)
	}
	launch := func(ctx context.Context) error { return o.launch(ctx, &m.Machine, nil) }
	switch {
	case m.status == infra.Unpinned:
		summary = "finish the first boot of " + subject
		changes = append(changes, plan.Change{Action: plan.Create, Subject: "host key pin"})
		runs = append(runs, launch)
	case m.status == infra.Stopped:
		summary = "start " + subject
		changes = append(changes, plan.Change{Action: plan.Start, Subject: subject})
		runs = append(runs, launch)
	case withServer(m.identity, *m.Server) != m.identity:
		detail := m.Server.Type + " at " + loginAddress(*m.Server)
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "record of " + subject, Detail: detail})
		runs = append(runs, func(ctx context.Context) error {
			_, err := o.recordServer(ctx, m.Node, *m.Server)
			return err
		})
	}
	if len(changes) == 0 {
		return nil
	}
	return []plan.Step{{
		ID: infra.MachineStep(m.Node), Node: m.Node, Summary: summary, Changes: changes, Next: fixAndRepeat, Run: inOrder(runs...),
	}}
}

// plannedServer is the record of a server that is about to be made.
func (m *machine) plannedServer(seed string) infra.Server {
	return infra.Server{
		Slot: m.Slot, ControlPlane: m.ControlPlane, Arch: m.Boot.Arch, Family: m.Boot.Family, Seed: seed,
		Type: m.wanted.Type, Image: m.wanted.Image, Disk: m.wanted.Disk, Location: m.wanted.Location, Private: m.wanted.Private,
	}
}

// withoutUnusedAddresses drops the public addresses of a server that is recorded as private. Linode lists some even for those.
func withoutUnusedAddresses(id infra.Identity, s Server) Server {
	if id.Server.Private {
		s.IPv4, s.IPv6 = netip.Addr{}, netip.Addr{}
	}
	return s
}

// withServer returns the identity updated with what the cloud reports of its server.
func withServer(id infra.Identity, s Server) infra.Identity {
	s = withoutUnusedAddresses(id, s)
	id.ID = s.ID
	id.Address = loginAddress(s)
	id.Server.Type = s.Type
	id.Server.IPv6 = s.IPv6
	return id
}

func (o *observed) recordServer(ctx context.Context, machine string, server Server) (infra.Identity, error) {
	return o.editIdentity(ctx, machine, func(id *infra.Identity) { *id = withServer(*id, server) })
}

// create makes the machine's server. It first deletes one that holds no data: a bastion, or one whose first boot failed.
func (o *observed) create(ctx context.Context, m *machine, join joinFunc) error {
	if m.Server != nil {
		// Its successor has the same address, so it is not taken out of the load balancer.
		old := m.Machine
		old.ControlPlane = false
		if err := o.snapshot.Remove(ctx, &old); err != nil {
			return err
		}
	}
	if m.isBastion() {
		// A deleted server closes no connection, so whatever went through the last bastion would hang.
		o.conns.CloseIf(func(name string) bool { return name == bastionSlot || identityIn(o.record, name).Server.Private })
	}
	// An earlier create may have succeeded without showing yet, so its host key stays the one to expect.
	seed := m.identity.Server.Seed
	if seed == "" || m.identity.ID != "" {
		seed = rand.Text()
	}
	_, err := o.editIdentity(ctx, m.Node, func(id *infra.Identity) {
		*id = infra.Identity{Address: id.PrivateAddress, PrivateAddress: id.PrivateAddress, Server: m.plannedServer(seed)}
		id.Server.UserKeys = strings.Join(o.userKeys, "\n")
	})
	if err != nil {
		return err
	}
	var joinConfig infra.JoinConfig
	if join != nil && !m.isBastion() {
		joinConfig = join(m.Node)
	}
	userData, err := o.userData(m, injectedKey(seed), joinConfig)
	if err != nil {
		return err
	}
	request := m.Machine
	request.Server = nil
	request.Shape = m.wanted
	request.Token = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, seed, request.Shape)))
	return o.launch(ctx, &request, userData)
}

// launch has the driver make or start the server, records it, and pins its host key if that is still to be done.
func (o *observed) launch(ctx context.Context, m *Machine, userData []byte) error {
	server, err := o.snapshot.Launch(ctx, m, userData)
	if err != nil {
		return err
	}
	identity, err := o.recordServer(ctx, m.Node, server)
	if err != nil || identity.Server.Seed == "" {
		return err
	}
	return o.pin(ctx, m.Node, identity)
}

// pin replaces the injected host key, which pods can read in the user data, with one that has never left the machine.
// The new one is saved before the machine serves it, and the old is forgotten only afterwards.
func (o *observed) pin(ctx context.Context, machine string, identity infra.Identity) error {
	target := o.target(identity, injectedKey(identity.Server.Seed).line)
	if identity.HostKey == "" {
		hostKey, err := o.contact.AwaitFirstBoot(ctx, target)
		if errors.Is(err, ErrFirstBoot) {
			_, saveErr := o.editIdentity(ctx, machine, func(id *infra.Identity) { id.Server.Failed = true })
			return fail.Failed.Errorf("%w", errors.Join(err, saveErr)).
				Then(fixAndRepeat+", which makes the server anew; until then, slipway ssh %s opens a shell there", machine)
		}
		if err != nil {
			return err
		}
		identity, err = o.editIdentity(ctx, machine, func(id *infra.Identity) { id.HostKey = hostKey })
		if err != nil {
			return err
		}
	}
	if err := o.contact.SwitchHostKey(ctx, target, identity.HostKey); err != nil {
		return err
	}
	_, err := o.editIdentity(ctx, machine, func(id *infra.Identity) { id.Server.Seed = "" })
	return err
}
