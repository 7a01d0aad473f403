package sim

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

// Provider is a kind of provider.
type Provider string

// The kinds.
const (
	// Cloud is the real cloud provider, over a simulated driver. It serves any cloud that the file names.
	Cloud Provider = "cloud"
	// Hosts are the user's own. One exists at every address that the file names.
	Hosts Provider = "hosts"
	// Local makes machines that are containers, behind a load balancer.
	Local Provider = "local"
)

func (r *run) newProvider(c infra.Cluster) infra.Provider {
	switch {
	case c.Config.Provider.SSH != nil:
		return newHostsProvider(r, c)
	case c.Config.Provider.Local != nil:
		return localProvider{newSmallProvider(r, c)}
	case c.Config.Provider.Name() == string(ToyCloud):
		return r.newToyCloud(c)
	}
	driver := func(account cloud.Account) cloud.Driver { return &cloudDriver{run: r, account: account} }
	return cloud.New(c, driver, cloud.Options{Contact: cloudContact{r}})
}

// createMachine makes a machine on slipway's orders, and powers it on.
func (w *World) createMachine(h hardware, loginKeys ...string) *Machine {
	m := w.addMachine(h)
	w.checkMachinePlanned(m, plan.Create)
	m.disk.LoginKeys = loginKeys
	m.powerOn()
	return m
}

// deleteMachine removes a machine on slipway's orders. One that is nil has already gone.
func (w *World) deleteMachine(m *Machine) {
	if m != nil {
		w.checkMachinePlanned(m, plan.Delete)
		w.checkDrained(m)
		m.remove()
	}
}

func (w *World) machineWithID(id string) *Machine {
	for _, m := range w.machines {
		if m.hardware.ID == id {
			return m
		}
	}
	return nil
}

// setResource returns the work that makes or changes something beside the machines.
func (r *run) setResource(id, value string) func(context.Context) error {
	return func(ctx context.Context) error {
		return r.perform(ctx, write("provider", "set "+id), func() error {
			r.world.resources[id] = value
			return nil
		})
	}
}

// resourceRemovals returns a step for each of the resources.
func (r *run) resourceRemovals(resources map[string]string) []plan.Step {
	var steps []plan.Step
	for _, id := range slices.Sorted(maps.Keys(resources)) {
		steps = append(steps, cloud.Delete(id, resourceName(id), func(ctx context.Context) error {
			return r.perform(ctx, write("provider", "delete "+id), func() error {
				delete(r.world.resources, id)
				return nil
			})
		}))
	}
	return steps
}

const networkStep = "infra/network"

func resourceName(id string) string {
	return strings.NewReplacer("infra/", "", "/", " ", "-", " ").Replace(id)
}

// connections gives out one for each address.
type connections struct {
	run   *run
	known sync.Map
}

func (c *connections) to(address string) *host.SSH {
	conn, known := c.known.Load(address)
	if !known {
		conn, _ = c.known.LoadOrStore(address, c.run.newConn(address))
	}
	return conn.(*host.SSH)
}

// smallProvider has the methods that the providers for hosts and for local machines have no use for.
type smallProvider struct {
	infra.Cluster
	run   *run
	conns *connections
}

func newSmallProvider(r *run, c infra.Cluster) smallProvider {
	return smallProvider{c, r, &connections{run: r}}
}

func (smallProvider) AddToBundle(context.Context, string) error { return nil }
func (smallProvider) Close()                                    {}
func (smallProvider) CanMake(context.Context, string) error     { return nil }

// Console needs no login key. It runs the one script that recover does.
func (p smallProvider) Console(machine string) func(context.Context, host.Cmd) error {
	return func(ctx context.Context, cmd host.Cmd) error {
		name, args := commandName(cmd.Argv)
		if name != "remains" {
			return p.run.unsupported("the command " + cmd.String() + " on a console")
		}
		c := call{args: args, out: &bytes.Buffer{}}
		err := p.run.perform(ctx, read(machine, name), func() error {
			m := p.run.world.machineNamed(machine)
			if !m.answersSSH() {
				return errNoAnswer
			}
			return m.readEvidence(c)
		})
		_, _ = cmd.Stdout.Write(c.out.Bytes())
		return err
	}
}
