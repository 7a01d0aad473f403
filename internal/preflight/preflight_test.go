package preflight_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/preflight"
)

// fit returns cp-1, work-1 and db-1, with nothing wrong.
func fit(t *testing.T, more string) (*distro.Cluster, []preflight.Host) {
	const file = "apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n" +
		"pools: [{name: cp, roles: [control-plane, etcd]}, {name: work, roles: [worker]}, {name: db, roles: [etcd]}]\n"
	cfg, err := config.Parse([]byte(file+more), config.Source{Name: "test"})
	assert.NilError(t, err)
	c := &distro.Cluster{Config: cfg, UID: "ours", Endpoint: distro.NodeBalancer, Versions: artifact.Defaults(artifact.Versions{})}
	var hosts []preflight.Host
	for i, n := range cfg.Nodes() {
		address := fmt.Sprintf("198.51.100.%d", i+1)
		h := preflight.Host{
			Node:   &distro.Node{Node: n, Address: address, PrivateAddress: address, Facts: hostinfo.Typical("amd64", address)},
			Vitals: &hostinfo.Vitals{Systemd: 252, MemoryKiB: 4 << 20, Controllers: []string{"cpu", "cpuset", "memory", "pids"}, Installer: true},
		}
		for _, folder := range preflight.Folders(c, h.Node) {
			h.Vitals.Disks = append(h.Vitals.Disks, hostinfo.Disk{Folder: folder, Device: "1", Type: "xfs", Free: 20 << 30, Size: 40 << 30})
		}
		c.Nodes, hosts = append(c.Nodes, h.Node), append(hosts, h)
	}
	return c, hosts
}

// summary has a line for each finding, which starts with ! for a refusal and ? for advice.
func summary(t *testing.T, report preflight.Report) string {
	var lines []string
	for _, f := range report {
		assert.Assert(t, f.Remedy != "", f.Problem)
		lines = append(lines, fmt.Sprintf("%s %s: %s", map[bool]string{false: "!", true: "?"}[f.Advice], strings.Join(f.Hosts, ","), f.Problem))
	}
	return strings.Join(lines, "\n")
}

func TestFindings(t *testing.T) {
	type H = *preflight.Host
	route := func(to, via string) func(H) {
		return func(h H) { h.Facts.Routes = append(h.Facts.Routes, hostinfo.Route{To: to, Via: via}) }
	}
	disks := func(change func(*hostinfo.Disk)) func(H) {
		return func(h H) {
			for i := range h.Vitals.Disks {
				change(&h.Vitals.Disks[i])
			}
		}
	}
	listen := func(protocol string, number int) func(H) {
		return func(h H) {
			h.Vitals.Listening = append(h.Vitals.Listening, hostinfo.Port{Protocol: protocol, Number: number})
		}
	}
	inotify := func(limit int, cgroupV1 bool) func(H) {
		return func(h H) { h.Facts.Container, h.Facts.CgroupV1, h.Vitals.InotifyInstances = true, cgroupV1, limit }
	}
	trace := func(path string) func(H) { return func(h H) { h.Vitals.Traces = []string{path} } }
	cniConfig := func(name string) func(H) {
		return func(h H) { h.Vitals.CNIConfigs = []string{"/etc/cni/net.d/" + name} }
	}
	dial := func(err error) func(H) {
		return func(h H) { h.Dials = []preflight.Dial{{From: h.Name, To: "peer", Address: "a:1", Err: err}} }
	}
	const cp, work, db, strict = 0, 1, 2, "kubernetes: {kubelet: {failSwapOn: true}}"
	for name, test := range map[string]struct {
		file   string
		host   int
		change func(H)
		// want starts the only finding; it is empty for none.
		want string
	}{
		"fit":               {"", cp, func(H) {}, ""},
		"architecture":      {"", db, func(h H) { h.Facts.Arch = "riscv64" }, "! db-1: the architecture riscv64"},
		"no systemd":        {"", cp, func(h H) { h.Facts.NoSystemd, h.Vitals.Systemd = true, 0 }, "! cp-1: systemd is not running"},
		"CentOS 7":          {"", db, func(h H) { h.Vitals.Systemd = 219 }, "! db-1: systemd 219"},
		"old kernel":        {"", cp, func(h H) { h.Facts.KernelMajor = 3 }, "! cp-1: Linux 3.1"},
		"unknown system":    {"", cp, func(h H) { h.Facts.OS = hostinfo.OS{ID: "arch"} }, `? cp-1: slipway does not know the system "arch"`},
		"little memory":     {"", cp, func(h H) { h.Vitals.MemoryKiB = 1 << 20 }, "? cp-1: 1024 MiB"},
		"no memory cgroup":  {"", work, func(h H) { h.Vitals.Controllers = []string{"cpu", "cpuset", "pids"} }, "! work-1: the kubelet needs cgroup controllers that are off: memory"},
		"etcd needs none":   {"", db, func(h H) { h.Vitals.Controllers = nil }, ""},
		"cgroup v1":         {"", work, func(h H) { h.Facts.CgroupV1 = true }, "? work-1: cgroup v1"},
		"module":            {"", work, func(h H) { h.Vitals.MissingModules = []string{"vxlan"} }, "! work-1: the kernel module vxlan"},
		"module not needed": {"network: {cni: none}", work, func(h H) { h.Vitals.MissingModules = []string{"vxlan"} }, ""},
		"container": {"", work, func(h H) {
			h.Facts.Container, h.Facts.CgroupV1, h.Vitals.MissingModules, h.Vitals.Swaps = true, true, []string{"overlay"}, []string{"/swap"}
		}, ""},
		"module in a package": {"", work, func(h H) {
			h.Facts.OS.Family, h.Facts.Lacks, h.Vitals.MissingModules = hostinfo.RHEL, []string{"br_netfilter"}, []string{"br_netfilter"}
		}, ""},
		"inotify, too few":   {"", work, inotify(32, false), "! work-1: the machines share a limit of 32 inotify instances"},
		"inotify, few":       {"", work, inotify(100, false), "? work-1: the machines share a limit of 100 inotify instances"},
		"inotify, enough":    {"", work, inotify(512, false), ""},
		"inotify, cgroup v1": {"", work, inotify(32, true), ""},
		"blocked by rules that slipway opens": {"", work, func(h H) {
			h.Dials = []preflight.Dial{{From: h.Name, To: "peer", Address: "a:1", MayOpen: true, Err: errors.New("timed out")}}
		}, "? work-1: cannot reach peer at a:1 yet"},
		"SELinux":               {"", work, func(h H) { h.Vitals.Enforcing = true }, "? work-1: SELinux"},
		"swap":                  {"", work, func(h H) { h.Vitals.Swaps = []string{"/swap"} }, "? work-1: swap is on and stays on"},
		"swap to turn off":      {strict, work, func(h H) { h.Vitals.Swaps = []string{"/swap"} }, "? work-1: swap will be turned off"},
		"a container's swap":    {strict, work, func(h H) { h.Vitals.Swaps, h.Facts.Container = []string{"/swap"}, true }, "! work-1: swap is on, and a container"},
		"package to install":    {"", work, func(h H) { h.Facts.Lacks = []string{"nft"} }, ""},
		"package on Flatcar":    {"", work, func(h H) { h.Facts.Lacks, h.Vitals.Installer = []string{"nft"}, false }, "! work-1: slipway cannot install packages here, and needs nftables"},
		"needs add up":          {"", work, disks(func(d *hostinfo.Disk) { d.Free, d.Size = 600<<20, 1<<30 }), "! work-1: the disk of /usr/local/bin, /etc, /opt/cni/bin, /var/lib/containerd has 600 MiB free"},
		"separate disks":        {"", work, disks(func(d *hostinfo.Disk) { d.Free, d.Size, d.Device = 600<<20, 1<<30, d.Folder }), ""},
		"eviction":              {"", work, disks(func(d *hostinfo.Disk) { d.Free = 4 << 30 }), "? work-1: the disk of /var/lib/containerd is under 15%"},
		"read-only":             {"", db, disks(func(d *hostinfo.Disk) { d.ReadOnly = d.Folder == "/usr/local/bin" }), "! db-1: /usr/local/bin is on a read-only"},
		"noexec data":           {"", db, disks(func(d *hostinfo.Disk) { d.NoExec = d.Folder == "/var/lib/etcd" }), ""},
		"overlay on overlay":    {"", work, disks(func(d *hostinfo.Disk) { d.Type = "overlayfs" }), "! work-1: /var/lib/containerd is on overlayfs"},
		"clock far behind":      {"", db, func(h H) { h.Facts.ClockAhead = -10 * time.Minute }, "! db-1: the clock is 10m0s behind"},
		"clock a little ahead":  {"", db, func(h H) { h.Facts.ClockAhead = time.Minute }, "? db-1: the clock is 1m0s ahead of"},
		"slow link":             {"", db, func(h H) { h.Facts.ClockAhead, h.Facts.ClockDoubt = time.Minute, time.Minute }, ""},
		"a node's clock":        {"", db, func(h H) { h.Facts.ClockAhead, h.Vitals = time.Hour, nil }, "? db-1: the clock is 1h"},
		"a node's own routes":   {"", cp, func(h H) { route("10.244.1.0/24", "")(h); h.Vitals = nil }, ""},
		"an earlier CNI's file": {"", work, cniConfig("10-flannel.conflist"), "! work-1: pods would get the network that /etc/cni/net.d/10-flannel"},
		"Podman's network":      {"", work, cniConfig("87-podman.conflist"), ""},
		"slipway's network":     {"", work, cniConfig("10-slipway.conflist"), ""},
		"the user's network":    {"network: {cni: none}", work, cniConfig("05-cilium.conflist"), ""},
		"an earlier CNI's link": {"", work, func(h H) {
			h.Facts.Links = append(h.Facts.Links, hostinfo.Link{Name: "vxlan.calico"})
		}, "? work-1: an earlier pod network has left the links vxlan.calico"},
		"a runtime added to a node": {"", work, func(h H) {
			h.Facts.ContainerdRuntimes, h.Vitals = []string{"runc", "nvidia"}, nil
		}, "? work-1: the runtime nvidia will be lost"},
		"containerd's own root": {"", work, func(h H) {
			h.Facts.ContainerdRoot, h.Vitals.Disks = "/data", []hostinfo.Disk{{Folder: "/data", Free: 1 << 30, Type: "overlayfs"}}
		}, "! work-1: /data is on overlayfs"},
		"kubelet's port":      {"", work, listen("tcp", 10250), "! work-1: port 10250/tcp"},
		"balancer's port":     {"", work, listen("tcp", 16443), "! work-1: port 16443/tcp"},
		"tunnel's port":       {"", work, listen("udp", 8472), "! work-1: port 8472/udp"},
		"a probe's port":      {"", cp, func(h H) { listen("tcp", 443)(h); h.Services = []node.Service{{Probe: "https://127.0.0.1:443/"}} }, "! cp-1: port 443/tcp"},
		"another role's port": {"", work, listen("tcp", 2379), ""},
		"etcd's port":         {"", db, listen("tcp", 2379), "! db-1: port 2379/tcp"},
		"packaged etcd":       {"", db, func(h H) { listen("tcp", 2379)(h); h.Vitals.Active = []string{"etcd.service"} }, "? db-1: the host's own etcd"},
		"pods cover the LAN":  {"network: {pods: 10.42.0.0/16}", cp, route("10.42.0.0/23", ""), "! cp-1: network.pods (10.42.0.0/16) overlaps the route to 10.42.0.0/23"},
		"LAN covers Services": {"", cp, route("10.96.0.0/12", ""), "! cp-1: network.services"},
		"route to one host":   {"", cp, route("10.244.3.4", "198.51.100.254"), "! cp-1: network.pods"},
		"wide route":          {"", cp, route("10.128.0.0/9", "198.51.100.254"), "? cp-1: network.pods (10.244.0.0/16) hides part"},
		"VPN":                 {"", cp, route("0.0.0.0/1", ""), ""},
		"gateway":             {"", cp, route("default", "10.244.0.1"), "! cp-1: network.pods (10.244.0.0/16) covers the gateway"},
		"DNS server":          {"", cp, func(h H) { h.Vitals.Resolvers = []string{"10.96.0.2"} }, "! cp-1: network.services (10.96.0.0/16) covers the DNS server"},
		"dnsmasq":             {"", cp, func(h H) { h.Vitals.Resolvers = []string{"127.0.0.1", "::1"} }, "? cp-1: /etc/resolv.conf"},
		"systemd-resolved":    {"", cp, func(h H) { h.Vitals.Resolvers, h.Facts.Resolved = []string{"127.0.0.53"}, true }, ""},
		"refused is reached":  {"", cp, dial(host.ErrClosedPort), ""},
		"no route":            {"", cp, dial(host.ErrNoRoute), "! cp-1: cannot reach peer at a:1"},
		"PermitOpen":          {"", cp, dial(host.ErrNoForwarding), "? cp-1: sshd does not forward"},
		"kubeadm, said once":  {"", cp, func(h H) { trace("/etc/kubernetes/admin.conf")(h); listen("tcp", 10250)(h) }, "! cp-1: the host holds another Kubernetes cluster"},
		"RKE2":                {"", cp, trace("/var/lib/rancher/rke2/server"), "! cp-1: the host holds a Rancher distribution"},
		"etcd's data":         {"", db, trace("/var/lib/etcd/member"), "! db-1: the host holds another etcd"},
		"data not in the way": {"", work, trace("/var/lib/etcd/member"), ""},
		"our marker":          {"", cp, func(h H) { h.Facts.Cluster = "ours" }, ""},
		"another's marker":    {"", cp, func(h H) { h.Facts.Cluster, h.Vitals = "theirs", nil }, "! cp-1: the host belongs to another slipway cluster"},
		"same address":        {"", db, func(h H) { h.PrivateAddress = "198.51.100.1" }, "! cp-1,db-1: they share the private address"},
		"same name":           {"", db, func(h H) { h.Name = "cp-1" }, "! cp-1,cp-1: they share the name"},
		"unreachable":         {"", db, func(h H) { h.Trouble = errors.New("timed out") }, "! db-1: timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			c, hosts := fit(t, test.file)
			test.change(&hosts[test.host])
			got := summary(t, preflight.Check(c, hosts))
			assert.Assert(t, strings.HasPrefix(got, test.want) && !strings.Contains(got, "\n") && (got == "") == (test.want == ""), got)
		})
	}
}

func TestOneReportCoversAllHosts(t *testing.T) {
	c, hosts := fit(t, "")
	for _, h := range hosts[:2] {
		h.Facts.Arch, h.Facts.MachineID = "s390x", "abc"
	}
	hosts[2].Trouble = fail.Refused.Errorf("sudo wants a password").Then("give one")
	report := preflight.Check(c, hosts)
	assert.Equal(t, report.Problems(), `
cp-1, work-1: the architecture s390x is not supported
  fix: use an amd64 or arm64 machine
db-1: sudo wants a password
  fix: give one`)
	assert.Equal(t, len(report.Warnings()), 1)
	assert.Assert(t, strings.HasPrefix(report.Warnings()[0], "cp-1, work-1: they share the machine ID abc; "))
}

func TestDialsCoverEachNeededWayOnce(t *testing.T) {
	ways := func(change func([]preflight.Host)) (list []string) {
		c, hosts := fit(t, "")
		change(hosts)
		for _, h := range hosts {
			if h.Vitals != nil {
				for _, d := range preflight.Dials(c, h, hosts) {
					list = append(list, fmt.Sprintf("%s>%s:%d", d.From, d.To, netip.MustParseAddrPort(d.Address).Port()))
				}
			}
		}
		return list
	}
	assert.DeepEqual(t, ways(func([]preflight.Host) {}), []string{"cp-1>work-1:10250", "cp-1>db-1:2379", "cp-1>db-1:2380", "work-1>cp-1:6443", "db-1>cp-1:2380"})
	assert.DeepEqual(t, ways(func(h []preflight.Host) { h[0].Vitals, h[2].Vitals = nil, nil }), []string{"work-1>cp-1:6443", "cp-1>work-1:10250"})
	assert.DeepEqual(t, ways(func(h []preflight.Host) { h[0].Facts.UFW, h[2].Trouble = true, host.ErrNoRoute }), []string{"cp-1>work-1:10250"})
}

func TestOurs(t *testing.T) {
	secrets := &pki.Secrets{Cluster: pki.Pair{Cert: "a\nb\n"}, Etcd: pki.Pair{Cert: "c\n"}}
	assert.Assert(t, preflight.Ours(secrets, []string{"x", "a\r\nb"}) && preflight.Ours(secrets, []string{"c\n"}))
	assert.Assert(t, !preflight.Ours(secrets, []string{"a\n", ""}) && !preflight.Ours(nil, []string{"c\n"}))
	secrets.Rotation = &pki.Rotation{Other: pki.Secrets{Cluster: pki.Pair{Cert: "d\n"}}}
	assert.Assert(t, preflight.Ours(secrets, []string{"d\n"}) && preflight.Ours(secrets, []string{"e\na\nb\n"}) && !preflight.Ours(secrets, []string{"e\n"}))
}
