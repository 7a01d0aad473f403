package sim

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"slipway/internal/host"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const localBalancerAddress = "172.30.0.2"

// localProvider follows package local.
type localProvider struct{ smallProvider }

// localObservation implements infra.Observation.
type localObservation struct {
	localProvider
	record     infra.Record
	containers map[string]container
	resources  map[string]string
}

type container struct {
	id      string
	running bool
}

func (p localProvider) Sketch(record infra.Record) *infra.Layout {
	return localObservation{localProvider: p, record: record}.Layout()
}

func (p localProvider) Attach(context.Context) (infra.Connector, error) { return p, nil }

func (p localProvider) Conn(name string) *host.SSH {
	return p.conns.to(p.Store.Read().Machines[name].Address)
}

func (p localProvider) Observe(ctx context.Context, query infra.Query) (infra.Observation, error) {
	return p.look(ctx, query.Record)
}

func (p localProvider) look(ctx context.Context, record infra.Record) (localObservation, error) {
	o := localObservation{localProvider: p, record: record, containers: map[string]container{}}
	err := p.run.perform(ctx, read("provider", "list"), func() error {
		o.resources = maps.Clone(p.run.world.resources)
		for _, m := range p.run.world.machines {
			o.containers[m.name()] = container{m.hardware.ID, m.on}
		}
		return nil
	})
	return o, err
}

// addresses keeps those on record, and gives each other node the first that is free.
func (o localObservation) addresses() map[string]string {
	addresses := map[string]string{}
	for name, identity := range o.record.Machines {
		addresses[name] = identity.Address
	}
	next := netip.MustParseAddr("172.30.0.11")
	for _, n := range o.Config.Nodes() {
		for addresses[n.Name] == "" {
			if !slices.Contains(slices.Collect(maps.Values(addresses)), next.String()) {
				addresses[n.Name] = next.String()
			}
			next = next.Next()
		}
	}
	return addresses
}

func (o localObservation) status(name string) infra.Status {
	found, exists := o.containers[name]
	switch {
	case !exists:
		return infra.Absent
	case !found.running:
		return infra.Stopped
	case o.record.Machines[name].ID != found.id:
		return infra.Unpinned
	}
	return infra.Running
}

func (o localObservation) balancer() infra.Balancer {
	address := net.JoinHostPort(localBalancerAddress, strconv.Itoa(o.Config.Kubernetes.API.Port))
	return infra.Balancer{Inside: address, Outside: address}
}

func (o localObservation) Layout() *infra.Layout {
	layout := &infra.Layout{Nodes: o.Config.Nodes(), Machines: map[string]infra.Machine{}, Balancer: o.balancer(), KnownImage: true}
	for name, address := range o.addresses() {
		machine := infra.Machine{Status: o.status(name), Address: address, PrivateAddress: address}
		machine.Expected = hostinfo.Typical("amd64", address)
		machine.Expected.Container = true
		if machine.Status != infra.Absent {
			machine.Removal = []plan.Step{o.removal(infra.MachineStep(name)+"/remove", name)}
		}
		layout.Machines[name] = machine
	}
	return layout
}

func (o localObservation) Plan(_ context.Context, inputs infra.Inputs) (*infra.Changes, error) {
	var steps []plan.Step
	var afterNetwork []string
	if _, exists := o.resources[networkStep]; !exists {
		steps = append(steps, cloud.Create(networkStep, "network", "", o.run.setResource(networkStep, "")))
		afterNetwork = []string{networkStep}
	}
	if _, exists := o.resources[infra.BalancerStep]; !exists || o.record.Balancer != o.balancer() {
		steps = append(steps, cloud.Create(infra.BalancerStep, "load balancer", "", o.createBalancer, afterNetwork...))
	}
	addresses := o.addresses()
	for _, n := range o.Config.Nodes() {
		status := o.status(n.Name)
		if status == infra.Running || slices.Contains(inputs.Skip, n.Name) {
			continue
		}
		action := plan.Start
		if status == infra.Absent {
			action = plan.Create
		}
		steps = append(steps, plan.Step{
			ID: infra.MachineStep(n.Name), Node: n.Name, Summary: string(action) + " container " + n.Name, After: afterNetwork,
			Changes: []plan.Change{{Action: action, Subject: "container " + n.Name}},
			Run:     func(ctx context.Context) error { return o.start(ctx, n.Name, addresses[n.Name]) },
		})
	}
	return &infra.Changes{Steps: steps}, nil
}

func (o localObservation) createBalancer(ctx context.Context) error {
	if err := o.run.setResource(infra.BalancerStep, "")(ctx); err != nil {
		return err
	}
	return o.Store.Write(ctx, func(r *infra.Record) { r.Balancer = o.balancer() })
}

// start saves the address before a container holds it, and the host key once there is one.
func (o localObservation) start(ctx context.Context, name, address string) error {
	identity := o.record.Machines[name]
	identity.Address = address
	identity.PrivateAddress = address
	save := func(r *infra.Record) { r.Machines[name] = identity }
	if err := o.Store.Write(ctx, save); err != nil {
		return err
	}
	err := o.run.perform(ctx, write("provider", "start "+name), func() error {
		w := o.run.world
		m := w.machineNamed(name)
		if m == nil {
			h := hardware{Name: name, Provider: Local, Address: address, Cluster: o.UID}
			m = w.createMachine(h, host.KeyLine(o.Login.PublicKey()))
		}
		m.powerOn()
		identity.ID = m.hardware.ID
		identity.HostKey = m.disk.HostKey
		return nil
	})
	if err != nil {
		return err
	}
	return o.Store.Write(ctx, save)
}

func (o localObservation) Reboot(ctx context.Context, name string) error {
	return o.run.perform(ctx, write("provider", "restart "+name), func() error {
		m := o.run.world.machineNamed(name)
		o.run.world.checkNodePlanned(m, "reboots the machine")
		m.powerOff()
		m.powerOn()
		return nil
	})
}

func (o localObservation) removal(id, name string) plan.Step {
	found := o.containers[name]
	step := cloud.Delete(id, "container "+name, func(ctx context.Context) error {
		return o.run.perform(ctx, write("provider", "delete "+name), func() error {
			o.run.world.deleteMachine(o.run.world.machineWithID(found.id))
			return nil
		})
	})
	step.Node = name
	step.Disruption = "all data on the machine is lost"
	return step
}

func (p localProvider) Teardown(ctx context.Context) (*infra.Changes, error) {
	o, err := p.look(ctx, p.Store.Read())
	if err != nil {
		return nil, err
	}
	var steps []plan.Step
	for _, name := range slices.Sorted(maps.Keys(o.containers)) {
		steps = append(steps, o.removal(infra.MachineStep(name), name))
	}
	// The network sorts last, and must be empty first.
	for _, step := range o.run.resourceRemovals(o.resources) {
		if step.ID == networkStep {
			step.After = plan.IDs(steps)
		}
		steps = append(steps, step)
	}
	return &infra.Changes{Steps: steps}, nil
}
