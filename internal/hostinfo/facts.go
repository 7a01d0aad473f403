// Package hostinfo describes a machine: its system, network and disks. It does no I/O; package host reads the values.
package hostinfo

import (
	"net/netip"
	"slices"
	"time"
)

// Facts are the traits of a machine that decide what it is given.
type Facts struct {
	// Arch is as Go names it: amd64 or arm64.
	Arch                     string
	KernelMajor, KernelMinor int
	// KernelRelease is what uname -r prints.
	KernelRelease string
	// PartialNftables is set where the kernel lacks expressions that kube-proxy's nftables mode uses.
	PartialNftables bool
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
	// VMwareLinks names the links whose driver is vmxnet3.
	VMwareLinks []string

	OS        OS
	NoSystemd bool
	MachineID string
	// Cluster is the UID of the cluster that has claimed the machine.
	Cluster string
	// ClockAhead is how far the machine's clock is ahead of this computer's, give or take ClockDoubt.
	ClockAhead, ClockDoubt time.Duration
	// Lacks names the commands and kernel modules that slipway may need and the machine does not have.
	Lacks []string
	// HasKubelet is set where one has been configured, and KubeletReserves where that was with systemReserved.
	HasKubelet, KubeletReserves bool
	// ContainerdRuntimes are those that containerd's main file names.
	ContainerdRuntimes []string

	// Nothing that slipway does changes the rest, so what is rendered from them stays the same.

	// SELinux is set whether it enforces or not.
	SELinux                  bool
	Firewalld, UFW           bool
	NetworkManager, Networkd bool
	// OwnRules is set where nftables.service, iptables.service or netfilter-persistent.service is active.
	OwnRules bool
	// ContainerdRoot is where containerd keeps its data, if the host has chosen that.
	ContainerdRoot string
	// ContainerdDropIns is set where containerd has drop-ins, or is already set to import them.
	ContainerdDropIns bool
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

// Prefix is the route's destination as a range.
func (r Route) Prefix() netip.Prefix {
	if r.To == "default" {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	if address, err := netip.ParseAddr(r.To); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(r.To)
	return prefix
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
