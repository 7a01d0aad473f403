//go:build e2e

package harness

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/infra/local"
)

//go:embed entry.sh
var entryScript string

// OS names an image that scripts/hosts builds.
type OS string

// The operating systems.
const (
	Debian12 OS = "localhost/slipway-host:bookworm"
	Debian13 OS = "localhost/slipway-host:trixie"
)

// Files in the home folder of a fleet's user.
const (
	KeyFile        = ".ssh/id_ed25519"
	KnownHostsFile = ".ssh/known_hosts"
	SSHConfigFile  = ".ssh/config"
)

// HostSpec describes a host to boot.
type HostSpec struct {
	// Name is the host name, which need not be unique.
	Name string
	// OS defaults to Debian 13.
	OS OS
	// Login is the user who accepts KeyFile and may use sudo. It defaults to ops.
	Login string
	// UserData is run by cloud-init. Such a host has no Login, and is not in KnownHostsFile.
	UserData string
	// Disk makes the host a virtual machine, in place of a container of OS.
	Disk Disk
	// Shared is a folder of which a virtual machine gets a copy, at SharedDir.
	Shared string
}

// Fleet is a user's own servers, on a network to which only the bastion has a way. The bastion is their gateway,
// and forwards nothing.
type Fleet struct {
	*User
	Bastion *Host
	// Door is the bastion's outer address. Both the tests and the hosts reach it.
	Door string
	// Subnet is the hosts' network.
	Subnet netip.Prefix
	// Hosts are in the order of their making, without the bastion.
	Hosts []*Host

	id string
	// inner is the hosts' network, and firstPlace the last byte of the first one's address.
	inner      string
	firstPlace int
}

// NewFleet gives a new user a bastion and these hosts, all of which end with the test.
func NewFleet(t testing.TB, specs ...HostSpec) *Fleet {
	t.Helper()
	f := emptyFleet(t)
	// With these flags Podman gives the bridge no address, so this side has no route to the hosts.
	f.Subnet = f.network(t, "inner", "--internal")
	f.Door = place(f.network(t, "outer"), 2)
	f.Bastion = &Host{fleet: f, Name: "bastion", Login: "jump", Address: place(f.Subnet, 2), Container: f.id + "-bastion"}
	f.Bastion.create(t, Debian13, "", "--network", f.id+"-outer:ip="+f.Door, "--sysctl", "net.ipv4.ip_forward=0")
	f.Add(t, specs...)
	f.Bastion.awaitBoot(t)
	f.trust(t, f.Bastion, f.Door, f.Bastion.Address)
	return f
}

// NewOpenFleet has no bastion: the tests reach each host.
func NewOpenFleet(t testing.TB, specs ...HostSpec) *Fleet {
	t.Helper()
	f := emptyFleet(t)
	f.Subnet = f.network(t, "inner")
	f.Bastion = &Host{Address: place(f.Subnet, 1)}
	f.Add(t, specs...)
	return f
}

// Remove ends the hosts before the test does.
func (f *Fleet) Remove(t testing.TB) { f.remove(Context(t), t, "label="+f.label()) }

// emptyFleet has a user with a key, and no network yet.
func emptyFleet(t testing.TB) *Fleet {
	t.Helper()
	f := &Fleet{User: NewUser(t), id: "fleet-" + Unique(), firstPlace: 10}
	f.inner = f.id + "-inner"
	if f.Run(t, "podman", "image", "exists", string(Debian13)).Code != 0 {
		t.Fatal("Podman lacks the hosts' images\nnext: run scripts/hosts")
	}
	f.Write(t, SSHConfigFile, "")
	f.Write(t, KnownHostsFile, "")
	f.Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", KeyFile).OK(t)
	f.removeAtEnd(t, f.label())
	return f
}

func (f *Fleet) label() string { return "slipway.test=" + f.id }

func (f *Fleet) network(t testing.TB, side string, flags ...string) netip.Prefix {
	t.Helper()
	name := f.id + "-" + side
	f.Podman(t, slices.Concat([]string{"network", "create", "--disable-dns", "--label", f.label()}, flags, []string{name})...)
	subnet, err := netip.ParsePrefix(f.Podman(t, "network", "inspect", "--format", "{{(index .Subnets 0).Subnet}}", name)[0])
	assert.NilError(t, err)
	return subnet
}

func place(subnet netip.Prefix, n int) string {
	address := subnet.Addr().As4()
	address[3] = byte(n)
	return netip.AddrFrom4(address).String()
}

// Add boots more hosts, and returns once each accepts logins, or has begun to run its user data.
func (f *Fleet) Add(t testing.TB, specs ...HostSpec) []*Host {
	t.Helper()
	first := len(f.Hosts)
	for _, spec := range specs {
		n := f.firstPlace + len(f.Hosts)
		h := &Host{fleet: f, Name: spec.Name, Address: place(f.Subnet, n), Container: fmt.Sprintf("%s-%d", f.id, n)}
		if spec.Disk != "" {
			f.Hosts = append(f.Hosts, f.addVirtual(t, spec, h.Address))
			continue
		}
		var flags []string
		if spec.UserData == "" {
			h.Login = cmp.Or(spec.Login, "ops")
		} else {
			var err error
			flags, err = h.seed([]byte(spec.UserData), nil)
			assert.NilError(t, err)
		}
		h.create(t, cmp.Or(spec.OS, Debian13), f.Bastion.Address, flags...)
		f.Hosts = append(f.Hosts, h)
	}
	for _, h := range f.Hosts[first:] {
		if h.Login != "" {
			h.awaitBoot(t)
			f.trust(t, h, h.Address)
		}
	}
	return slices.Clone(f.Hosts[first:])
}

func (h *Host) create(t testing.TB, image OS, gateway string, flags ...string) {
	t.Helper()
	f := h.fleet
	// The bastion runs no resolver, so every look-up fails at once.
	flags = append([]string{"--network", attachment(f.inner, h.Address), "--dns", f.Bastion.Address}, flags...)
	f.Podman(t, h.runArgs(image, flags, "/bin/sh", "-euc", entryScript, "entry", gateway, h.Login, strings.TrimSpace(f.Read(t, KeyFile+".pub")))...)
}

// attachment is the value of a --network flag.
func attachment(network, address string) string {
	// Podman would choose another at each boot, and the neighbours would go on sending to the old one.
	mac := append(net.HardwareAddr{0x02, 0x00}, netip.MustParseAddr(address).AsSlice()...)
	return network + ":ip=" + address + ",mac=" + mac.String()
}

// runArgs are Podman's arguments for a container that can be a node.
func (h *Host) runArgs(image OS, flags []string, command ...string) []string {
	global, quirks := local.PodmanQuirks()
	return slices.Concat(
		global,
		[]string{"run", "--detach", "--pull", "never", "--name", h.Container, "--hostname", h.Name, "--label", h.fleet.label()},
		[]string{"--dns-search", ".", "--http-proxy=false"},
		[]string{"--privileged", "--cgroupns", "private", "--pids-limit", "-1", "--stop-signal", "SIGRTMIN+3"},
		// containerd's overlays cannot sit on the container's own.
		[]string{"--tmpfs", "/run", "--tmpfs", "/tmp", "--volume", "/var"},
		quirks, flags, []string{string(image)}, command,
	)
}

func (f *Fleet) trust(t testing.TB, h *Host, addresses ...string) {
	t.Helper()
	f.Write(t, KnownHostsFile, f.Read(t, KnownHostsFile)+strings.Join(addresses, ",")+" "+h.HostKey(t)+"\n")
}

// Provider is the file's provider line for this fleet. Each extra is one more entry of it, as in "port: 2222".
func (f *Fleet) Provider(extra ...string) string {
	entries := append([]string{"user: ops", "key: ~/" + KeyFile, "knownHosts: ~/" + KnownHostsFile, "config: ~/" + SSHConfigFile}, extra...)
	if f.Door != "" {
		entries = append(entries, fmt.Sprintf("bastion: {address: %s, user: %s}", f.Door, f.Bastion.Login))
	}
	return "provider: {ssh: {" + strings.Join(entries, ", ") + "}}\n"
}

// List is the value of a pool's hosts key. It gives no names, so the nodes take their host names.
func List(hosts ...*Host) string {
	var entries []string
	for _, h := range hosts {
		entry := "address: " + h.Address
		if h.Login != "ops" {
			entry += ", user: " + h.Login
		}
		entries = append(entries, "{"+entry+"}")
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

// Cluster gives the fleet's user a file with that body and a new name. The cluster ends with the hosts.
func (f *Fleet) Cluster(t testing.TB, body string) *Cluster {
	t.Helper()
	return f.cluster(t, body)
}

// removeAtEnd removes whatever has the label, even after Ctrl-C.
func (u *User) removeAtEnd(t testing.TB, label string) {
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
		defer cancel()
		u.remove(ctx, t, "label="+label)
	})
}

func (u *User) remove(ctx context.Context, t testing.TB, filter string) {
	podman := func(args ...string) Result {
		return start(ctx, t, u.Home, u.Env, append([]string{"podman"}, args...)).Wait()
	}
	if ids := strings.Fields(podman("ps", "--all", "--quiet", "--filter", filter).Stdout); len(ids) > 0 {
		assert.Check(t, podman(append([]string{"rm", "--force", "--time", "0", "--volumes"}, ids...)...).Err())
	}
	for _, name := range strings.Fields(podman("network", "ls", "--quiet", "--filter", filter).Stdout) {
		assert.Check(t, podman("network", "rm", name).Err())
	}
}
