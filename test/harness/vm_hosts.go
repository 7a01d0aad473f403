//go:build e2e

package harness

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/infra/cloud/cloudtest"
)

// addVirtual turns on a virtual machine as one of the fleet's hosts.
func (f *Fleet) addVirtual(t testing.TB, spec HostSpec, address string) *Host {
	t.Helper()
	// Podman makes a network's bridge for its first container, and deletes it after the last.
	f.appliance(t, "switch-"+address, f.inner, place(f.Subnet, 100+len(f.Hosts)))
	bridge, err := bridgeOf(f.inner)
	assert.NilError(t, err)
	h := &Host{fleet: f, Name: spec.Name, Address: address, Login: cmp.Or(spec.Login, "ops")}
	h.vm = &virtualMachine{disk: spec.Disk, dir: t.TempDir(), shared: spec.Shared, nics: []nic{{
		bridge:   bridge,
		address:  netip.PrefixFrom(netip.MustParseAddr(address), f.Subnet.Bits()),
		settings: fmt.Sprintf("Gateway=%s\nDNS=%[1]s\n", f.Bastion.Address),
	}}}
	t.Cleanup(func() {
		if t.Failed() {
			console, _ := os.ReadFile(h.vm.path("console"))
			t.Logf("the end of %s's console:\n%s", h.Name, console[max(0, len(console)-4000):])
		}
		assert.Check(t, h.vm.remove())
	})
	assert.NilError(t, h.vm.create(firstBoot{name: spec.Name, login: h.Login, key: f.Read(t, KeyFile+".pub")}))
	return h
}

// createVirtual turns on a virtual machine as a cloud's server, wired as its containers are.
func (g *guests) createVirtual(guest cloudtest.Guest) error {
	f := g.fleet
	nics, err := g.nics(guest)
	if err != nil {
		return err
	}
	metadata, err := instanceMetadata(guest.ID, guest.Name, guest.Keys)
	if err != nil {
		return err
	}
	vm := &virtualMachine{disk: DebianDisk, dir: f.Path("vm-" + guest.ID), nics: nics}
	// A console must not find the machine before it has an agent.
	err = vm.create(firstBoot{name: "localhost", files: map[string]string{
		seedDir + "/user-data": string(guest.UserData),
		seedDir + "/meta-data": string(metadata),
	}})
	g.update(func() { g.virtual[guest.ID] = vm })
	return err
}

func (g *guests) nics(guest cloudtest.Guest) ([]nic, error) {
	f, router := g.fleet, place(g.fleet.Subnet, 1)
	bridge, err := bridgeOf(f.inner)
	if err != nil {
		return nil, err
	}
	private := nic{bridge: bridge, address: netip.PrefixFrom(guest.Private, f.Subnet.Bits()), settings: "DNS=" + router + "\n"}
	if g.wiring.DefaultRoute && !guest.Public.IsValid() {
		private.settings += "Gateway=" + router + "\n"
	}
	if g.wiring.Routed {
		private.address = netip.PrefixFrom(guest.Private, 32)
		private.settings += fmt.Sprintf("[Route]\nDestination=%s\nScope=link\n[Route]\nDestination=%s\nGateway=%[1]s\n", router, f.Subnet)
	}
	private.settings += fmt.Sprintf("[Link]\nMTUBytes=%d\n", g.wiring.MTU)
	if !guest.Public.IsValid() {
		return []nic{private}, nil
	}
	bridge, err = bridgeOf(f.id + "-outer")
	public := nic{
		bridge:   bridge,
		address:  netip.PrefixFrom(guest.Public, g.fabric.public.Bits()),
		settings: "Gateway=" + place(g.fabric.public, 1) + "\n",
	}
	return []nic{public, private}, err
}

// bridgeOf names the bridge of one of Podman's networks.
func bridgeOf(network string) (string, error) {
	name, err := exec.Command("podman", "network", "inspect", "--format", "{{.NetworkInterface}}", network).Output()
	return strings.TrimSpace(string(name)), err
}
