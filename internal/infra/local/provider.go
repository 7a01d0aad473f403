// Package local makes machines from Docker or Podman containers that run systemd and sshd.
package local

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

const (
	sshPort     = 22
	engineLimit = 20 * time.Second
)

// Provider implements infra.Provider.
type Provider struct {
	infra.Cluster

	// Observe sets the rest.
	engine engine
	traits func() (traits, error)
	// wanted is the record with every choice made.
	wanted   infra.Record
	networks []network
	found    map[string]container

	mu sync.Mutex
	// justSeen holds containers that were running a moment ago. Each saves one dial an inspection.
	justSeen map[string]container
	conns    map[string]*host.SSH
}

// New contacts nothing.
func New(cluster infra.Cluster) *Provider {
	return &Provider{Cluster: cluster, justSeen: map[string]container{}, conns: map[string]*host.SSH{}}
}

func (p *Provider) containerName(machine string) string { return p.Config.Name + "-" + machine }
func (p *Provider) networkName() string                 { return "slipway-" + p.Config.Name }
func (p *Provider) owns(labels map[string]string) bool  { return labels[uidLabel] == p.UID }

func (p *Provider) labelFlags() []string {
	return []string{"--label", uidLabel + "=" + p.UID, "--label", clusterLabel + "=" + p.Config.Name}
}

func (p *Provider) connect(ctx context.Context) (err error) {
	p.engine, err = findEngine(ctx, cmp.Or(p.Ledger.Read().Engine, p.Config.Provider.Local.Engine), p.Log)
	p.traits = sync.OnceValues(func() (traits, error) { return p.engine.traits(ctx) })
	return err
}

// Sketch implements infra.Provider.
func (p *Provider) Sketch() *infra.Layout {
	record := p.Ledger.Read()
	if !record.Network.IsValid() {
		record.Network, _ = chooseSubnet(p.Config, nil)
		record.Balancer = p.balancerIn(record.Network)
	}
	record.Machines = assignAddresses(p.Config.Nodes(), record.Network, record.Machines)
	return p.layout(record, runtime.GOARCH)
}

// Observe implements infra.Provider.
func (p *Provider) Observe(ctx context.Context) (*infra.Layout, error) {
	err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	if p.found, err = p.engine.containers(ctx, "name="+p.containerName("")); err != nil {
		return nil, fail.Failed.Errorf("%w", err).Then("check that %s is installed and running", p.engine.name)
	}
	if p.networks, err = p.engine.networks(ctx); err != nil {
		return nil, err
	}
	p.wanted = p.Ledger.Read()
	if !p.wanted.Network.IsValid() {
		if err := p.chooseNetwork(ctx); err != nil {
			return nil, err
		}
	}
	p.wanted.Machines = assignAddresses(p.Config.Nodes(), p.wanted.Network, p.wanted.Machines)
	arch := ""
	for name := range p.wanted.Machines {
		if p.status(name) == infra.Running {
			p.remember(name, p.found[p.containerName(name)])
		} else if arch == "" {
			t, err := p.traits()
			if err != nil {
				return nil, err
			}
			arch = t.arch
		}
	}
	return p.layout(p.wanted, cmp.Or(arch, runtime.GOARCH)), nil
}

func (p *Provider) chooseNetwork(ctx context.Context) error {
	used, err := attachedRanges()
	if err != nil {
		return err
	}
	for _, n := range p.networks {
		used = append(used, n.ranges()...)
	}
	p.wanted.Engine = p.engine.name
	if p.wanted.Network, err = chooseSubnet(p.Config, used); err != nil {
		return err
	}
	p.wanted.Balancer = p.balancerIn(p.wanted.Network)
	t, err := p.traits()
	if err == nil && t.rootless {
		return fail.Refused.Errorf("%s runs rootless, and a kubelet needs a real root", p.engine.name).
			Then("run slipway with sudo, or use a rootful engine (for a Podman machine: podman machine set --rootful)")
	}
	if err == nil && (p.Config.Provider.Local.PublishPorts || !t.routable) {
		p.wanted.Balancer.Outside, err = choosePort(ctx, p.Config.Name)
	}
	return err
}

func (p *Provider) balancerIn(subnet netip.Prefix) infra.Balancer {
	address := net.JoinHostPort(place(subnet, balancerPlace), strconv.Itoa(p.Config.Kubernetes.API.Port))
	return infra.Balancer{Inside: address, Outside: address}
}

func (p *Provider) publishesPorts() bool {
	return p.wanted.Balancer.Outside != p.wanted.Balancer.Inside
}

func (p *Provider) layout(record infra.Record, arch string) *infra.Layout {
	layout := &infra.Layout{Nodes: p.Config.Nodes(), Machines: map[string]infra.Machine{}, Balancer: record.Balancer}
	for name, identity := range record.Machines {
		expected := host.Typical(arch, identity.Address)
		expected.Container, expected.Zstd, expected.CgroupV1 = true, true, hostUsesCgroupV1()
		layout.Machines[name] = infra.Machine{
			Status: p.status(name), Address: identity.Address, PrivateAddress: identity.PrivateAddress, Expected: expected,
		}
	}
	return layout
}

func (p *Provider) status(machine string) infra.Status {
	c := p.found[p.containerName(machine)]
	switch {
	case !c.hasRun() || !p.owns(c.Config.Labels):
		return infra.Absent
	case !c.runs():
		return infra.Stopped
	case c.ID != p.wanted.Machines[machine].ID:
		return infra.Unpinned
	}
	return infra.Running
}

// Plan implements infra.Provider.
func (p *Provider) Plan(ctx context.Context) ([]plan.Step, error) {
	if err := p.refuseConflicts(); err != nil {
		return nil, err
	}
	steps := slices.Concat(p.networkSteps(), p.balancerSteps(), p.machineSteps())
	if !p.createsContainers() {
		return steps, nil
	}
	if p.Config.Provider.Local.Isolated && !p.Artifacts.HoldsImages() {
		return nil, fail.Refused.Errorf("isolated machines cannot pull images").Then("make a bundle with slipway bundle, and pass --bundle")
	}
	image, err := p.imageSteps(ctx)
	return append(image, steps...), err
}

func (p *Provider) remember(machine string, c container) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.justSeen[machine] = c
}

// Conn implements infra.Provider.
func (p *Provider) Conn(machine string) *host.SSH {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[machine] == nil {
		locate := func(ctx context.Context) (host.Target, error) { return p.locate(ctx, machine) }
		p.conns[machine] = host.NewSSH(locate, p.Log.With("host", machine))
	}
	return p.conns[machine]
}

// Attach implements infra.Provider.
func (p *Provider) Attach(ctx context.Context) error {
	_, err := p.Observe(ctx)
	return err
}

// Close implements infra.Provider.
func (p *Provider) Close() {
	for _, conn := range p.conns {
		conn.Close()
	}
}

// locate says how to log in to a machine, having made sure that it runs.
func (p *Provider) locate(ctx context.Context, machine string) (host.Target, error) {
	identity := p.Ledger.Read().Machines[machine]
	p.mu.Lock()
	c, fresh := p.justSeen[machine]
	delete(p.justSeen, machine)
	p.mu.Unlock()
	if !fresh {
		var err error
		if c, err = p.inspect(ctx, machine); err != nil {
			return host.Target{}, err
		}
	}
	if !c.runs() || c.ID != identity.ID {
		return host.Target{}, fmt.Errorf("container %s is not running", p.containerName(machine))
	}
	target := host.Target{Address: c.published(sshPort), User: "root", Login: p.Login, HostKey: identity.HostKey}
	if target.Address != "" {
		return target, nil
	}
	// Without the bridge, a packet for the container would leave by the default route and meet a stranger.
	if attached, err := attachedRanges(); err != nil || !slices.Contains(attached, p.wanted.Network) {
		return host.Target{}, fail.Failed.Errorf("this computer has no interface on the machines' network %s", p.wanted.Network).
			Then("run slipway where the containers run, or make the cluster with provider.local.publishPorts: true")
	}
	target.Address = net.JoinHostPort(identity.Address, strconv.Itoa(sshPort))
	return target, nil
}

func (p *Provider) inspect(ctx context.Context, machine string) (container, error) {
	found, err := decode[[1]container](ctx, p.engine, "container", "inspect", p.containerName(machine))
	return found[0], err
}
