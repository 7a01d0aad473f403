package host

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed facts.sh
var factsScript string

// Facts are the traits of a machine that decide what it is given.
type Facts struct {
	// Arch is as Go names it: amd64 or arm64.
	Arch                     string
	KernelMajor, KernelMinor int
	// Container is set where the machine shares its kernel with others.
	Container bool
	CgroupV1  bool
	// Resolved is set where /etc/resolv.conf names systemd-resolved's stub, which pods cannot reach.
	Resolved bool
	// ReadOnlyLocal is set where /usr/local cannot be written.
	ReadOnlyLocal bool
	// Zstd is set where programs can be sent compressed.
	Zstd   bool
	Links  []Link
	Routes []Route

	OS        OS
	NoSystemd bool
	MachineID string
	// Cluster is the UID of the cluster that has claimed the machine.
	Cluster string
	// ClockAhead is how far the machine's clock is ahead of this computer's, give or take ClockDoubt.
	ClockAhead, ClockDoubt time.Duration
	// Lacks names the commands that slipway may need and the machine does not have.
	Lacks []string

	// Nothing that slipway does changes the rest, so what is rendered from them stays the same.

	// SELinux is set whether it enforces or not.
	SELinux                  bool
	Firewalld, UFW           bool
	NetworkManager, Networkd bool
	// Zoned are the ranges that the user has put in firewalld's zones.
	Zoned []string
	// Units are those that the machine's packages bring under a name that slipway uses too.
	Units []string
	// DropIns are the packages' additions to such units, as "kubelet.service.d/10-kubeadm.conf".
	DropIns []string
}

// OS is what /etc/os-release says.
type OS struct {
	ID     string
	Family Family
}

// Family groups the systems that are prepared in the same way. It is empty for any other.
type Family string

// The families.
const (
	Debian  Family = "debian"
	RHEL    Family = "rhel"
	Flatcar Family = "flatcar"
)

func parseOS(value string) OS {
	id, like, _ := strings.Cut(value, ":")
	families := map[string]Family{"debian": Debian, "ubuntu": Debian, "rhel": RHEL, "centos": RHEL, "fedora": RHEL, "flatcar": Flatcar}
	for _, name := range strings.Fields(id + " " + like) {
		if family, known := families[name]; known {
			return OS{id, family}
		}
	}
	return OS{ID: id}
}

// Link is a network interface, as `ip -json` prints it.
type Link struct {
	Name      string        `json:"ifname"`
	MTU       int           `json:"mtu"`
	Addresses []LinkAddress `json:"addr_info"`
}

// LinkAddress is one address of a Link.
type LinkAddress struct {
	IP string `json:"local"`
}

// Route is an IPv4 route, as `ip -json` prints it.
type Route struct {
	To   string `json:"dst"`
	Link string `json:"dev"`
	Via  string `json:"gateway"`
}

// Typical describes an ordinary server, for showing what a machine that does not exist yet would get.
func Typical(arch, address string) Facts {
	return Facts{
		Arch: arch, KernelMajor: 6, KernelMinor: 1, OS: OS{"debian", Debian},
		Links:  []Link{{Name: "eth0", MTU: 1500, Addresses: []LinkAddress{{address}}}},
		Routes: []Route{{To: "default", Link: "eth0"}},
	}
}

// LinkWith returns the interface that holds the address.
func (f Facts) LinkWith(address string) (Link, bool) {
	for _, link := range f.Links {
		if slices.Contains(link.Addresses, LinkAddress{address}) {
			return link, true
		}
	}
	return Link{}, false
}

// HasDefaultRoute reports whether the machine has somewhere to send every IPv4 packet.
func (f Facts) HasDefaultRoute() bool {
	return slices.ContainsFunc(f.Routes, func(r Route) bool { return r.To == "default" })
}

// KernelAtLeast compares the kernel's version.
func (f Facts) KernelAtLeast(major, minor int) bool {
	return f.KernelMajor > major || f.KernelMajor == major && f.KernelMinor >= minor
}

// Gather reads a machine's facts with one command, and compares its clock with now.
func Gather(ctx context.Context, conn Conn, now func() time.Time) (Facts, error) {
	facts, _, err := GatherWith(ctx, conn, now, "")
	return facts, err
}

// GatherWith runs a script of the caller's in the same command, and also returns all that was printed.
func GatherWith(ctx context.Context, conn Conn, now func() time.Time, script string) (Facts, string, error) {
	asked := now()
	out, err := Output(ctx, conn, Script("facts", factsScript+script))
	if err != nil {
		return Facts{}, "", err
	}
	facts, err := parseFacts(out, asked, now().Sub(asked))
	return facts, out, err
}

func parseFacts(out string, asked time.Time, took time.Duration) (Facts, error) {
	var f Facts
	flags := map[string]*bool{
		"container": &f.Container, "cgroup-v1": &f.CgroupV1, "resolved": &f.Resolved, "zstd": &f.Zstd, "no-systemd": &f.NoSystemd,
		"selinux": &f.SELinux, "firewalld": &f.Firewalld, "ufw": &f.UFW, "network-manager": &f.NetworkManager, "networkd": &f.Networkd,
		"read-only-local": &f.ReadOnlyLocal,
	}
	lists := map[string]*[]string{"lacks": &f.Lacks, "zoned": &f.Zoned, "unit": &f.Units, "drop-in": &f.DropIns}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		var err error
		switch key {
		case "arch":
			f.Arch = GoArch(value)
		case "kernel":
			_, err = fmt.Sscanf(value, "%d.%d", &f.KernelMajor, &f.KernelMinor)
		case "clock":
			// A date that knows no nanoseconds belongs to a system that preflight refuses anyway.
			if seconds, err := strconv.ParseFloat(value, 64); err == nil {
				f.ClockAhead, f.ClockDoubt = time.UnixMilli(int64(seconds*1000)).Sub(asked.Add(took/2)), took/2
			}
		case "os":
			f.OS = parseOS(value)
		case "machine-id":
			f.MachineID = value
		case "cluster":
			f.Cluster = value
		case "raw-link", "raw-route", "raw-address":
			err = f.learnRaw(key, value)
		case "links":
			err = json.Unmarshal([]byte(value), &f.Links)
		case "routes":
			err = json.Unmarshal([]byte(value), &f.Routes)
		}
		if flag := flags[key]; flag != nil && value == "" {
			*flag = true
		}
		if list := lists[key]; list != nil && !slices.Contains(*list, value) {
			*list = append(*list, value)
		}
		if err != nil {
			return Facts{}, fmt.Errorf("reading the machine's %s: %w", key, err)
		}
	}
	return f, nil
}

// AwaitBoot waits until systemd has started what it is going to start. A unit that failed is no obstacle.
func AwaitBoot(ctx context.Context, conn Conn) error {
	return conn.Run(ctx, Script("await-boot", "timeout 120 systemctl is-system-running --wait || :"))
}

// GoArch translates the kernel's name for an architecture.
func GoArch(machine string) string {
	return strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(machine)
}
