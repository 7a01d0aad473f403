//go:build e2e

package harness

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/infra/cloud/cloudtest"
)

//go:embed cloud_guest.sh
var guestScript string

const guestInfix = "-guest-"

// guests is the cloudtest.Backend. One goroutine brings the containers into line with what the fake last said.
type guests struct {
	fleet  *Fleet
	wiring Wiring
	fabric *fabric

	mu      sync.Mutex
	changed *sync.Cond
	wanted  []cloudtest.Guest
	balance []cloudtest.Balancer
	// made holds each guest that has a container, as it last was, by ID.
	made    map[string]cloudtest.Guest
	booted  []cloudtest.Guest
	spoiler string
	// virtual holds the machines behind the servers that are not containers, by ID. virtualNames says which are not.
	virtual      map[string]*virtualMachine
	virtualNames string
	stale, ended bool
}

func startGuests(t testing.TB, f *Fleet, wiring Wiring, fabric *fabric) *guests {
	g := &guests{fleet: f, wiring: wiring, fabric: fabric, made: map[string]cloudtest.Guest{}, virtual: map[string]*virtualMachine{}}
	g.changed = sync.NewCond(&g.mu)
	var working sync.WaitGroup
	working.Go(func() {
		for {
			wanted, balancers, more := g.next()
			if !more {
				return
			}
			assert.Check(t, errors.Join(g.retire(wanted), fabric.connect(wanted, balancers), g.boot(wanted)), "behind the fake cloud")
		}
	})
	t.Cleanup(func() {
		g.update(func() { g.ended = true })
		working.Wait()
		for _, vm := range g.virtual {
			assert.Check(t, vm.remove())
		}
		assert.Check(t, fabric.close())
	})
	return g
}

func (g *guests) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	g.changed.Broadcast()
}

// Sync implements cloudtest.Backend.
func (g *guests) Sync(guests []cloudtest.Guest, balancers []cloudtest.Balancer) {
	g.update(func() { g.wanted, g.balance, g.stale = guests, balancers, true })
}

func (g *guests) next() (_ []cloudtest.Guest, _ []cloudtest.Balancer, more bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for !g.stale && !g.ended {
		g.changed.Wait()
	}
	g.stale = false
	return g.wanted, g.balance, !g.ended
}

// awaitDepartures keeps the fake from calling a server gone or stopped while its container still answers.
func (g *guests) awaitDepartures() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for !g.ended && slices.ContainsFunc(slices.Collect(maps.Values(g.made)), func(was cloudtest.Guest) bool {
		deleted, stopped := fate(was, g.wanted)
		return deleted || stopped
	}) {
		g.changed.Wait()
	}
}

func fate(was cloudtest.Guest, wanted []cloudtest.Guest) (deleted, stopped bool) {
	i := slices.IndexFunc(wanted, func(now cloudtest.Guest) bool { return now.ID == was.ID })
	return i < 0, i >= 0 && was.Running && !wanted[i].Running
}

func (g *guests) retire(wanted []cloudtest.Guest) (err error) {
	for id, was := range g.made {
		switch deleted, stopped := fate(was, wanted); {
		case deleted:
			err = errors.Join(err, g.host(was).machine().remove())
			g.update(func() {
				delete(g.made, id)
				delete(g.virtual, id)
			})
		case stopped:
			err = errors.Join(err, g.host(was).machine().cutPower())
			was.Running = false
			g.update(func() { g.made[id] = was })
		}
	}
	return err
}

func (g *guests) boot(wanted []cloudtest.Guest) (err error) {
	for _, guest := range wanted {
		was, exists := g.made[guest.ID]
		// A stranger's server has no user data, and needs no machine.
		if !guest.Running || was.Running || len(guest.UserData) == 0 {
			continue
		}
		g.update(func() { g.made[guest.ID] = guest })
		if exists {
			err = errors.Join(err, g.host(guest).machine().start())
		} else {
			err = errors.Join(err, g.create(guest))
		}
	}
	return err
}

func (g *guests) host(guest cloudtest.Guest) *Host {
	g.mu.Lock()
	defer g.mu.Unlock()
	h := &Host{fleet: g.fleet, Name: guest.Name, Address: cmp.Or(guest.Public, guest.Private).String(), vm: g.virtual[guest.ID]}
	if h.vm == nil {
		h.Container = g.fleet.id + guestInfix + guest.ID
	}
	return h
}

func (g *guests) create(guest cloudtest.Guest) error {
	f, h := g.fleet, g.host(guest)
	image, known := map[string]OS{config.Debian12: Debian12, config.Debian13: Debian13}[guest.Image]
	if !known || !f.Subnet.Contains(guest.Private) {
		return fmt.Errorf("%s boots %q at %s, but only Debian on %s can run here", guest.Name, guest.Image, guest.Private, f.Subnet)
	}
	var spoiler, virtualNames string
	g.update(func() {
		g.booted = append(g.booted, guest)
		spoiler, g.spoiler = g.spoiler, ""
		virtualNames = g.virtualNames
	})
	if virtualNames != "" && strings.Contains(guest.Name, virtualNames) {
		return g.createVirtual(guest)
	}
	flags, err := h.seed(guest.UserData, guest.Keys)
	if spoiler != "" {
		script := f.Path(h.Container + "/spoiler")
		err = errors.Join(err, os.WriteFile(script, []byte("#!/bin/sh\ncat <<'END'\n"+spoiler+"\nEND\nexit 1\n"), 0o700))
		flags = append(flags, "--volume", script+":/var/lib/cloud/scripts/per-instance/spoiler:ro")
	}
	if err != nil {
		return err
	}

	first := place(f.Subnet, 1)
	// The router runs no resolver, so every look-up fails at once. A reboot ends the container, and Podman starts it again.
	flags = append(flags, "--dns", first, "--restart", "always", "--network", attachment(f.inner, guest.Private.String())+",interface_name=eth1")
	flags = append(flags, "--sysctl", "net.ipv4.ip_forward=0")
	var gateway, router string
	if guest.Public.IsValid() {
		flags = append(flags, "--network", attachment(f.id+"-outer", guest.Public.String())+",interface_name=eth0")
	} else if g.wiring.DefaultRoute {
		gateway = first
	}
	if g.wiring.Routed {
		router = first
	}
	return run("", "podman", h.runArgs(image, flags, "/bin/sh", "-euc", guestScript+entryScript, "entry", gateway, "", "", f.Subnet.String(), router)...)
}

func (g *guests) history() []cloudtest.Guest {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.booted)
}

func (g *guests) spoil(text string) { g.update(func() { g.spoiler = text }) }
