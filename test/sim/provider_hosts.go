package sim

import (
	"context"
	"errors"
	"maps"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// hostsProvider follows package static, for hosts that have names in the file and are reached at their private addresses.
type hostsProvider struct{ smallProvider }

func newHostsProvider(r *run, c infra.Cluster) hostsProvider {
	r.peek(func() {
		for _, n := range c.Config.Nodes() {
			r.world.provideHost(n.Name, n.Host.Address)
		}
	})
	return hostsProvider{newSmallProvider(r, c)}
}

// provideHost makes sure that the user has a host at the address. A blank one takes the name.
func (w *World) provideHost(name, address string) {
	if w.hostAddresses[address] {
		if m := w.machineAt(address); m != nil && m.disk.Cluster == "" {
			m.hardware.Name = name
		}
		return
	}
	w.hostAddresses[address] = true
	m := w.addMachine(hardware{Name: name, Provider: Hosts, Address: address})
	m.powerOn()
	m.bootedAt = w.now
	m.finishBoot()
}

// hostsObservation implements infra.Observation.
type hostsObservation struct {
	hostsProvider
	record infra.Record
	hosts  map[string]*seenHost
}

// seenHost is what a host said of itself, or why it could not.
type seenHost struct {
	address  string
	identity infra.Identity
	facts    *hostinfo.Facts
	trouble  error
}

// list covers the file's hosts and the recorded ones, and contacts nothing.
func (p hostsProvider) list(query infra.Query) hostsObservation {
	hosts := map[string]*seenHost{}
	for name, identity := range query.Record.Machines {
		hosts[name] = &seenHost{address: identity.Address}
	}
	for _, n := range p.Config.Nodes() {
		if hosts[n.Name] == nil || !slices.Contains(query.Keep, n.Name) {
			hosts[n.Name] = &seenHost{address: n.Host.Address}
		}
	}
	return hostsObservation{p, query.Record, hosts}
}

func (p hostsProvider) Sketch(record infra.Record) *infra.Layout {
	return p.list(infra.Query{Record: record}).Layout()
}

func (p hostsProvider) Attach(context.Context) (infra.Connector, error) {
	return p.list(infra.Query{Record: p.Store.Read()}), nil
}

func (hostsProvider) Teardown(context.Context) (*infra.Changes, error) { return &infra.Changes{}, nil }

func (p hostsProvider) Observe(ctx context.Context, query infra.Query) (infra.Observation, error) {
	o := p.list(query)
	wait.EachOf(len(o.hosts), slices.Collect(maps.Keys(o.hosts)), func(_ int, name string) error {
		if err := o.look(ctx, name); err != nil {
			o.hosts[name].trouble = fail.Refused.Errorf("%w", err).Then("bring the host back, or run slipway replace %s", name)
		}
		return nil
	})
	return o, ctx.Err()
}

func (o hostsObservation) look(ctx context.Context, name string) error {
	seen := o.hosts[name]
	return o.run.perform(ctx, read(name, "facts"), func() error {
		m := o.run.world.machineAt(seen.address)
		pin := o.record.Machines[name].HostKey
		switch {
		case !m.answersSSH():
			return errNoAnswer
		case pin != "" && pin != m.disk.HostKey:
			return errors.New("its host key has changed")
		}
		seen.facts = new(m.facts())
		seen.identity = infra.Identity{
			ID: m.hardware.ID, HostKey: m.disk.HostKey,
			Address: seen.address, PrivateAddress: seen.address, Login: infra.Login{Address: seen.address},
		}
		return nil
	})
}

func (o hostsObservation) Conn(name string) *host.SSH {
	if seen := o.hosts[name]; seen != nil {
		return o.conns.to(seen.address)
	}
	return o.conns.to("")
}

func (o hostsObservation) Layout() *infra.Layout {
	layout := &infra.Layout{Nodes: o.Config.Nodes(), Machines: map[string]infra.Machine{}, UserOwned: true}
	for name, seen := range o.hosts {
		machine := infra.Machine{
			Status: infra.Running, Address: seen.address, PrivateAddress: seen.address,
			Trouble: seen.trouble, Facts: seen.facts, Expected: hostinfo.Typical("amd64", seen.address),
		}
		if seen.trouble != nil {
			machine.Status = infra.Unusable
		}
		layout.Machines[name] = machine
	}
	return layout
}

func (o hostsObservation) Plan(_ context.Context, inputs infra.Inputs) (*infra.Changes, error) {
	changes := &infra.Changes{}
	for _, n := range o.Config.Nodes() {
		seen := o.hosts[n.Name]
		if seen.trouble != nil || o.record.Machines[n.Name] == seen.identity || slices.Contains(inputs.Skip, n.Name) {
			continue
		}
		changes.Steps = append(changes.Steps, plan.Step{
			ID: infra.MachineStep(n.Name), Node: n.Name, Summary: "record the host",
			Changes: []plan.Change{{Action: plan.Create, Subject: "host key pin"}},
			Run: func(ctx context.Context) error {
				return o.Store.Write(ctx, func(r *infra.Record) { r.Machines[n.Name] = seen.identity })
			},
		})
	}
	return changes, nil
}

func (hostsObservation) Reboot(context.Context, string) error { return errors.ErrUnsupported }
