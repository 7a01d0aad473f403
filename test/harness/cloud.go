//go:build e2e

package harness

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"testing"
	"time"

	"slipway/internal/infra/cloud/cloudtest"
)

// Wiring is how a cloud's private network behaves.
type Wiring struct {
	MTU int
	// Routed is set where a server's only neighbour is the router, at the network's first address.
	Routed bool
	// DefaultRoute is set where the cloud gives a private server a default route, to the router.
	DefaultRoute bool
}

// Cloud is a user's account with a fake cloud, whose servers are containers. Their public side is a bridge that
// the tests reach. Their private side is one that only they and its router are on.
type Cloud struct {
	*User
	Fake cloudtest.Fake
	// Network is the range that the user's file must give.
	Network netip.Prefix

	// fleet holds the two bridges. Its Bastion stands for the internet, and is on the public one only.
	fleet  *Fleet
	guests *guests
}

// NewCloud serves a fake on loopback, and gives a new user its credentials and a key in KeyFile.
func NewCloud(t testing.TB, wiring Wiring, fake func(cloudtest.Settings) cloudtest.Fake) *Cloud {
	t.Helper()
	f := emptyFleet(t)
	// Podman refuses a range that is in use, so what a killed run has left must not be the only choice.
	public := f.network(t, "outer", "--subnet", fmt.Sprintf("100.%d.%d.0/24", 64+rand.N(64), rand.N(256)))
	f.Subnet = f.network(t, "inner", "--subnet", fmt.Sprintf("10.%d.0.0/16", 128+rand.N(100)), "--internal", "--opt", fmt.Sprint("mtu=", wiring.MTU))
	f.Door = place(public, 2)
	f.Bastion = f.appliance(t, "internet", f.id+"-outer", f.Door)
	router := f.appliance(t, "router", f.inner, place(f.Subnet, 1),
		"--sysctl", "net.ipv4.ip_forward=1", "--sysctl", "net.ipv4.conf.all.send_redirects=0", "--sysctl", "net.ipv4.conf.eth0.send_redirects=0")

	c := &Cloud{User: f.User, Network: f.Subnet, fleet: f}
	c.guests = startGuests(t, f, wiring, &fabric{public: public, private: f.Subnet, internet: f.Bastion.namespace(t), router: router.namespace(t)})
	c.Fake = fake(cloudtest.Settings{Public: public, Backend: c.guests, Delay: 100 * time.Millisecond, PageSize: 3})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.guests.awaitDepartures()
		c.Fake.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	c.Env = append(c.Env, "AWS_EC2_METADATA_DISABLED=true")
	for name, value := range c.Fake.Env(server.URL) {
		c.Env = append(c.Env, name+"="+value)
	}
	return c
}

// appliance starts a container that only holds a network namespace. It refuses every DNS query, however many come.
func (f *Fleet) appliance(t testing.TB, name, network, address string, flags ...string) *Host {
	t.Helper()
	h := &Host{fleet: f, Name: name, Address: address, Container: f.id + "-" + name}
	f.Podman(t, h.runArgs(Debian13, append(flags, "--network", attachment(network, address), "--sysctl", "net.ipv4.icmp_ratemask=0"), "sleep", "infinity")...)
	return h
}

// Cluster gives the user a file with that body and a new name. The cluster ends with the cloud.
func (c *Cloud) Cluster(t testing.TB, body string) *Cluster {
	t.Helper()
	return c.cluster(t, body)
}

// Mirror is a Fleet's, on the public side. A private server reaches it only through a machine that masquerades.
func (c *Cloud) Mirror(t testing.TB, kubernetes string) *Server {
	t.Helper()
	return c.fleet.Mirror(t, kubernetes)
}

// Guest returns the server of that name, which must exist.
func (c *Cloud) Guest(t testing.TB, name string) cloudtest.Guest {
	t.Helper()
	all := c.Fake.Guests()
	i := slices.IndexFunc(all, func(g cloudtest.Guest) bool { return g.Name == name })
	if i < 0 {
		t.Fatalf("there is no server %s among %v", name, c.Fake.Inventory())
	}
	return all[i]
}

// Console returns the machine behind a server. Its Address is the public one, if it has one.
func (c *Cloud) Console(t testing.TB, name string) *Host {
	t.Helper()
	return c.guests.host(c.Guest(t, name))
}

// Containers names the containers that stand behind servers.
func (c *Cloud) Containers(t testing.TB) []string {
	t.Helper()
	c.guests.awaitDepartures()
	return c.Podman(t, "ps", "--all", "--format", "{{.Names}}", "--filter", "name="+c.fleet.id+guestInfix)
}

// Booted lists every server that has had a first boot, deleted ones included.
func (c *Cloud) Booted() []cloudtest.Guest { return c.guests.history() }

// UseVirtualMachines puts one behind each new server whose name contains the text. It boots DebianDisk.
func (c *Cloud) UseVirtualMachines(names string) {
	c.guests.update(func() { c.guests.virtualNames = names })
}

// SpoilNextBoot has cloud-init fail on the next new server, with this text in its output.
func (c *Cloud) SpoilNextBoot(text string) { c.guests.spoil(text) }
