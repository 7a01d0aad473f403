package local

import (
	"context"
	"net"
	"net/netip"
	"runtime"
	"strconv"

	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
)

// observed implements infra.Observation.
type observed struct {
	*Provider
	engine *engine
	// record is as the query gave it, and wanted is the same with every choice made.
	record, wanted infra.Record
	networks       []network
	// containers holds those whose names start with the cluster's, by name.
	containers map[string]container
	// arch is the engine's, if any machine is still to be started.
	arch string
}

// Sketch implements infra.Provider.
func (p *Provider) Sketch(record infra.Record) *infra.Layout {
	if !record.Network.IsValid() {
		record.Network, _ = chooseSubnet(p.Config, nil)
		record.Balancer = p.balancerIn(record.Network)
	}
	record.Machines = assignAddresses(p.Config.Nodes(), record.Network, record.Machines)
	sketch := &observed{Provider: p, wanted: record, arch: runtime.GOARCH}
	return sketch.Layout()
}

// Observe implements infra.Provider. Query.Keep changes nothing, since a name here always means its recorded machine.
func (p *Provider) Observe(ctx context.Context, query infra.Query) (infra.Observation, error) {
	engine, err := p.engineFor(ctx, query.Record)
	if err != nil {
		return nil, err
	}
	o := &observed{Provider: p, engine: engine, record: query.Record, wanted: query.Record, arch: runtime.GOARCH}
	if o.containers, err = engine.containers(ctx, "name="+p.containerName("")); err != nil {
		return nil, fail.Failed.Errorf("%w", err).Then("check that %s is installed and running", engine.name)
	}
	if o.networks, err = engine.networks(ctx); err != nil {
		return nil, err
	}
	if !o.wanted.Network.IsValid() {
		if err := o.chooseNetwork(ctx); err != nil {
			return nil, err
		}
	}
	o.wanted.Machines = assignAddresses(p.Config.Nodes(), o.wanted.Network, o.wanted.Machines)

	allRun := true
	for name := range o.wanted.Machines {
		if o.status(name) == infra.Running {
			p.justRunning.Store(name, o.container(name))
		} else {
			p.justRunning.Delete(name)
			allRun = false
		}
	}
	if !allRun {
		info, err := engine.info(ctx)
		if err != nil {
			return nil, err
		}
		o.arch = info.arch
	}
	return o, nil
}

// chooseNetwork chooses a new cluster's engine, subnet and load balancer addresses.
func (o *observed) chooseNetwork(ctx context.Context) error {
	used, err := attachedRanges()
	if err != nil {
		return err
	}
	for _, n := range o.networks {
		used = append(used, n.ranges()...)
	}
	o.wanted.Engine = o.engine.name
	if o.wanted.Network, err = chooseSubnet(o.Config, used); err != nil {
		return err
	}
	o.wanted.Balancer = o.balancerIn(o.wanted.Network)
	info, err := o.engine.info(ctx)
	if err != nil {
		return err
	}
	if info.rootless {
		return fail.Refused.Errorf("%s runs rootless, and a kubelet needs a real root", o.engine.name).
			Then("run slipway with sudo, or use a rootful engine (for a Podman machine: podman machine set --rootful)")
	}
	if o.Config.Provider.Local.PublishPorts || !info.routable {
		o.wanted.Balancer.Outside, err = choosePort(ctx, o.Config.Name)
	}
	return err
}

func (p *Provider) balancerIn(subnet netip.Prefix) infra.Balancer {
	address := net.JoinHostPort(addressAt(subnet, balancerOffset), strconv.Itoa(p.Config.Kubernetes.API.Port))
	return infra.Balancer{Inside: address, Outside: address}
}

// publishesPorts reports whether SSH and the API are reached through ports on loopback, and not at the containers' addresses.
func (o *observed) publishesPorts() bool {
	return o.wanted.Balancer.Outside != o.wanted.Balancer.Inside
}

// Layout implements infra.Observation.
func (o *observed) Layout() *infra.Layout {
	layout := &infra.Layout{
		Nodes: o.Config.Nodes(), Machines: map[string]infra.Machine{}, Balancer: o.wanted.Balancer, KnownImage: true,
	}
	cgroupV1 := hostUsesCgroupV1()
	for name, identity := range o.wanted.Machines {
		expected := hostinfo.Typical(o.arch, identity.Address)
		expected.Container = true
		expected.Zstd = true
		expected.CgroupV1 = cgroupV1
		layout.Machines[name] = infra.Machine{
			Status:         o.status(name),
			Address:        identity.Address,
			PrivateAddress: identity.PrivateAddress,
			Expected:       expected,
			Removal:        o.removalSteps(name),
		}
	}
	return layout
}

// container returns the one that has the machine's name, whoever owns it. It is zero if there is none.
func (o *observed) container(machine string) container { return o.containers[o.containerName(machine)] }

func (o *observed) status(machine string) infra.Status {
	c := o.container(machine)
	switch {
	case !c.hasRun() || !o.owns(c.Config.Labels):
		return infra.Absent
	case !c.runs():
		return infra.Stopped
	case c.ID != o.wanted.Machines[machine].ID:
		return infra.Unpinned
	}
	return infra.Running
}
