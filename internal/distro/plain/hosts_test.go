package plain_test

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/distro/base"
	"slipway/internal/hostinfo"
	"slipway/internal/plan"
)

// Each golden holds what a control plane gets beyond, or in place of, what a bare Debian server does.
func TestHostsArePrepared(t *testing.T) {
	for name, test := range map[string]struct {
		file   string
		adjust func(*hostinfo.Facts)
	}{
		"rocky": {"", func(f *hostinfo.Facts) {
			f.OS.Family, f.SELinux, f.Firewalld, f.NetworkManager = hostinfo.RHEL, true, true, true
			f.Lacks = []string{"ip", "sysctl", "conntrack", "update-ca-certificates", "br_netfilter"}
			f.KernelRelease = "6.12.0-55.el10.x86_64"
		}},
		"ubuntu": {"", func(f *hostinfo.Facts) {
			f.UFW, f.Networkd, f.Resolved = true, true, true
			f.KernelMajor, f.KernelMinor = 5, 15
			f.Lacks, f.DropIns = []string{"nft", "apparmor_parser", "update-ca-certificates"}, []string{"kubelet.service.d/10-kubeadm.conf"}
		}},
		"flatcar":       {"", func(f *hostinfo.Facts) { f.OS.Family, f.SELinux, f.Networkd = hostinfo.Flatcar, true, true }},
		"vmware":        {"", func(f *hostinfo.Facts) { f.VMwareLinks = []string{"eth0"} }},
		"wsl":           {"", func(f *hostinfo.Facts) { f.PartialNftables = true }},
		"users-kubelet": {"kubernetes: {kubelet: {failSwapOn: true, cgroupDriver: cgroupfs}}", func(*hostinfo.Facts) {}},
	} {
		t.Run(name, func(t *testing.T) {
			bare, c := describe(t, stacked), describe(t, stacked+test.file)
			usual, n := filesOf(t, bare, bare.Nodes[0]), c.Nodes[0]
			test.adjust(&n.Facts)
			var b strings.Builder
			fmt.Fprintln(&b, "packages:", base.Packages(c, n).Names)
			for _, s := range servicesOf(t, c, n) {
				for _, f := range s.Files {
					if diff := plan.Diff(string(usual[f.Path].Content), string(f.Content)); string(usual[f.Path].Content) != string(f.Content) {
						fmt.Fprintf(&b, "== %s\n", f.Path)
						for line := range strings.Lines(diff) {
							if line[0] == '+' || line[0] == '-' {
								b.WriteString(line)
							}
						}
					}
				}
				for _, argv := range s.Commands {
					fmt.Fprintf(&b, "== %s runs %q\n", s.Name, argv)
				}
				for _, path := range s.Paths() {
					assert.Assert(t, n.Facts.OS.Family != hostinfo.Flatcar || !strings.HasPrefix(path, "/usr/"), path)
				}
			}
			golden.Assert(t, b.String(), name+".golden")
		})
	}
}

func TestAContainerNeverTouchesItsHostsKernel(t *testing.T) {
	c := describe(t, stacked+"kubernetes: {kubelet: {failSwapOn: true}}")
	n := c.Nodes[0]
	n.Facts.Container, n.Facts.SELinux = true, true
	for path, f := range filesOf(t, c, n) {
		for _, command := range []string{"swapoff", "setenforce", "modprobe"} {
			assert.Assert(t, !strings.Contains(string(f.Content), command), path)
		}
	}
}

func TestPodRangeIsNeverInTwoZones(t *testing.T) {
	c := describe(t, stacked)
	n := c.Nodes[0]
	n.Facts.Firewalld, n.Facts.Zoned = true, []string{c.Config.Network.Pods.String()}
	var paths []string
	for path := range filesOf(t, c, n) {
		if strings.HasPrefix(path, "/etc/firewalld/") {
			paths = append(paths, path)
		}
	}
	assert.DeepEqual(t, paths, []string{"/etc/firewalld/policies/slipway-host.xml"})
}

func TestAWorkingOfflineNodeIsNotHeldUpForAppArmor(t *testing.T) {
	c := describe(t, stacked)
	n := c.Nodes[0]
	c.Offline, n.Facts.Lacks = true, []string{"apparmor_parser"}
	assert.DeepEqual(t, base.Packages(c, n).Names, []string{"apparmor"})
	n.Facts.HasKubelet = true
	assert.Check(t, base.Packages(c, n).Names == nil)
}
