package host

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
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
	// Zstd is set where programs can be sent compressed.
	Zstd   bool
	Links  []Link
	Routes []Route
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
}

// Typical describes an ordinary server, for showing what a machine that does not exist yet would get.
func Typical(arch, address string) Facts {
	return Facts{
		Arch: arch, KernelMajor: 6, KernelMinor: 1,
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

// Gather reads a machine's facts with one command.
func Gather(ctx context.Context, conn Conn) (Facts, error) {
	out, err := Output(ctx, conn, Script("facts", factsScript))
	if err != nil {
		return Facts{}, err
	}
	return parseFacts(out)
}

func parseFacts(out string) (Facts, error) {
	var f Facts
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		var err error
		switch key {
		case "arch":
			f.Arch = GoArch(value)
		case "kernel":
			_, err = fmt.Sscanf(value, "%d.%d", &f.KernelMajor, &f.KernelMinor)
		case "container":
			f.Container = true
		case "cgroup-v1":
			f.CgroupV1 = true
		case "resolved":
			f.Resolved = true
		case "zstd":
			f.Zstd = true
		case "links":
			err = json.Unmarshal([]byte(value), &f.Links)
		case "routes":
			err = json.Unmarshal([]byte(value), &f.Routes)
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
