package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const (
	cloudMTU = 1450
	// cloudBalancerAddress and the servers' public addresses are from the ranges for documentation.
	cloudBalancerAddress = "198.51.100.1"
)

// cloudDriver implements cloud.Driver. A server's public address is chosen when it is made, and never used again.
type cloudDriver struct {
	*run
	account cloud.Account
}

func (d *cloudDriver) Properties() cloud.Properties {
	network := d.account.Config.Provider.Cloud().Network
	return cloud.Properties{GroupSize: 10, MTU: cloudMTU, Range: func(string, bool) netip.Prefix { return network }}
}

func (d *cloudDriver) server(m *Machine) cloud.Server {
	h := m.hardware
	public, _ := netip.ParseAddr(h.PublicAddress)
	return cloud.Server{
		ID: h.ID, Name: d.account.Name(h.Name), UID: h.Cluster, Cluster: d.account.Config.Name, Slot: h.Name,
		Type: h.Type, Location: h.Location, Address: netip.MustParseAddr(h.Address), IPv4: public, Running: m.on,
	}
}

func (*cloudDriver) Resolve(_ context.Context, shape cloud.Shape) (cloud.Image, error) {
	image := cloud.Image{ID: shape.Image, Arch: "amd64", Family: hostinfo.Debian}
	// These two are only for plans, since every simulated machine boots as Debian on amd64.
	if strings.HasPrefix(shape.Type, "cax") {
		image.Arch = "arm64"
	}
	if shape.Image == config.Flatcar {
		image.Family = hostinfo.Flatcar
	}
	return image, nil
}

func (*cloudDriver) MachinePrice(context.Context, cloud.Shape) (cloud.Price, error) {
	return cloud.Price{Amount: 5, Currency: "EUR"}, nil
}

func (d *cloudDriver) Observe(ctx context.Context) (cloud.Snapshot, error) {
	s := &cloudSnapshot{cloudDriver: d}
	err := d.perform(ctx, read("provider", "list"), func() error {
		for _, m := range d.world.machines {
			if m.hardware.Provider == Cloud {
				s.inventory.Servers = append(s.inventory.Servers, d.server(m))
			}
		}
		s.resources = maps.Clone(d.world.resources)
		if _, exists := s.resources[infra.BalancerStep]; exists {
			s.inventory.Balancer = cloudBalancerAddress
		}
		return nil
	})
	return s, err
}

// cloudSnapshot implements cloud.Snapshot.
type cloudSnapshot struct {
	*cloudDriver
	inventory cloud.Inventory
	resources map[string]string
}

func (s *cloudSnapshot) Inventory() *cloud.Inventory { return &s.inventory }

func (s *cloudSnapshot) Plan(_ context.Context, desired *cloud.Desired) (*cloud.SharedSteps, error) {
	network := s.ensure(networkStep, nil)
	steps := &cloud.SharedSteps{Prerequisites: network}
	for _, firewall := range desired.Firewalls {
		steps.Prerequisites = append(steps.Prerequisites, s.ensure("infra/firewall/"+firewall.Name, cloud.Lines(firewall.Rules...))...)
	}
	if desired.Balancer != nil {
		var targets []string
		for _, target := range desired.Balancer.Targets {
			if target.WillExist() {
				targets = append(targets, target.Address.String())
			}
		}
		steps.Balancer = s.ensure(infra.BalancerStep, targets, plan.IDs(network)...)
	}
	return steps, nil
}

// ensure returns the step, if any, that makes the resource hold those lines.
func (s *cloudSnapshot) ensure(id string, lines []string, after ...string) []plan.Step {
	wanted := strings.Join(slices.Sorted(slices.Values(lines)), "\n")
	have, exists := s.resources[id]
	if !exists {
		return []plan.Step{cloud.Create(id, resourceName(id), "", s.setResource(id, wanted), after...)}
	}
	changes := cloud.LineChanges(resourceName(id), strings.Split(have, "\n"), strings.Split(wanted, "\n"))
	return cloud.Repair(id, resourceName(id), changes, s.setResource(id, wanted), after...)
}

func (d *cloudDriver) Launch(ctx context.Context, order *cloud.Machine, userData []byte) (server cloud.Server, _ error) {
	err := d.perform(ctx, write("provider", "launch "+order.Slot), func() (err error) {
		m := d.world.machineNamed(order.Slot)
		if m == nil {
			m, err = d.create(order, userData)
		}
		if err != nil {
			return err
		}
		m.powerOn()
		server = d.server(m)
		return nil
	})
	return server, err
}

func (d *cloudDriver) create(order *cloud.Machine, userData []byte) (*Machine, error) {
	w := d.world
	for _, id := range []string{networkStep, "infra/firewall/" + order.Firewall} {
		if _, exists := w.resources[id]; !exists {
			return nil, fmt.Errorf("the %s does not exist", resourceName(id))
		}
	}
	if w.machineAt(order.Address.String()) != nil {
		return nil, fmt.Errorf("the address %s is taken", order.Address)
	}
	h := hardware{
		Name: order.Slot, Provider: Cloud, Address: order.Address.String(),
		Cluster: d.account.UID, Type: order.Type, Location: order.Location,
	}
	if !order.Private {
		h.PublicAddress = w.newPublicAddress()
	}
	m := w.createMachine(h)
	m.disk.Lacks = []string{"nft", "iptables", "conntrack"}
	return m, m.readUserData(userData)
}

func (w *World) newPublicAddress() string {
	w.publicAddresses++
	return fmt.Sprintf("203.0.113.%d", w.publicAddresses)
}

// Update finds nothing, since nothing changes a simulated server's labels or firewall.
func (*cloudDriver) Update(*cloud.Machine) ([]plan.Change, func(context.Context) error) {
	return nil, nil
}

func (*cloudDriver) BalancerAddress(context.Context) (string, error) {
	return cloudBalancerAddress, nil
}

func (d *cloudDriver) Remove(ctx context.Context, order *cloud.Machine) error {
	return d.perform(ctx, write("provider", "delete "+order.Slot), func() error {
		w := d.world
		if targets, exists := w.resources[infra.BalancerStep]; exists && order.ControlPlane {
			isRemoved := func(target string) bool { return target == order.Address.String() }
			w.resources[infra.BalancerStep] = strings.Join(slices.DeleteFunc(strings.Fields(targets), isRemoved), "\n")
		}
		if order.Server != nil {
			w.deleteMachine(w.machineWithID(order.Server.ID))
		}
		return nil
	})
}

func (s *cloudSnapshot) Teardown(context.Context) (*cloud.TeardownSteps, error) {
	steps := &cloud.TeardownSteps{}
	for _, step := range s.resourceRemovals(s.resources) {
		if step.ID == infra.BalancerStep {
			steps.Balancer = append(steps.Balancer, step)
		} else {
			steps.Rest = append(steps.Rest, step)
		}
	}
	return steps, nil
}

func (*cloudDriver) BalancerPrice(context.Context) (cloud.Price, error) {
	return cloud.Price{Amount: 7, Currency: "EUR"}, nil
}

// cloudContact implements cloud.Contact.
type cloudContact struct{ *run }

// firstBootLimit is how long slipway waits for a new server.
const firstBootLimit = 5 * time.Minute

// reach waits until the target answers SSH and done has no more to wait for.
func (c cloudContact) reach(ctx context.Context, target host.Target, done func(*Machine) (bool, error)) error {
	address, _, _ := net.SplitHostPort(target.Address)
	deadline := time.Now().Add(firstBootLimit)
	return c.await(ctx, read(address, "log in"), func() (bool, error) {
		if c.world.now.After(deadline) {
			return false, errNoAnswer
		}
		for _, m := range c.world.machines {
			if cmp.Or(m.hardware.PublicAddress, m.hardware.Address) == address && m.answersSSH() {
				return done(m)
			}
		}
		return false, nil
	})
}

func (c cloudContact) AwaitFirstBoot(ctx context.Context, target host.Target) (hostKey string, _ error) {
	err := c.reach(ctx, target, func(m *Machine) (bool, error) {
		if m.joinFailure != nil {
			return false, fmt.Errorf("%w: %w", cloud.ErrFirstBoot, m.joinFailure)
		}
		hostKey = m.disk.HostKey
		return m.disk.Files[joinToken] == nil, nil
	})
	return hostKey, err
}

// SwitchHostKey only waits for the machine, since host keys are not checked here.
func (c cloudContact) SwitchHostKey(ctx context.Context, target host.Target, _ string) error {
	return c.reach(ctx, target, func(*Machine) (bool, error) { return true, nil })
}

func (c cloudContact) Authorize(context.Context, host.Target, []string, []string) error {
	return c.unsupported("a change to the user's SSH keys")
}
