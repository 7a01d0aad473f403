package host

import (
	"errors"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/hostinfo"
)

func TestParseFacts(t *testing.T) {
	facts, err := parseFacts(`Welcome to the machine
arch aarch64
kernel 5.15.0-91-generic
resolved
links [{"ifname":"lo","mtu":65536,"addr_info":[{"local":"127.0.0.1"}]},{"ifname":"ens3","mtu":1450,"addr_info":[{"local":"192.0.2.21"}]}]
routes [{"dst":"default","gateway":"192.0.2.1","dev":"ens3"}]
`, time.Time{}, 0)
	assert.NilError(t, err)
	assert.Equal(t, facts.Arch, "arm64")
	assert.Assert(t, facts.Resolved && facts.HasDefaultRoute() && !facts.Container && !facts.CgroupV1)
	assert.Assert(t, facts.KernelAtLeast(5, 13) && facts.KernelAtLeast(4, 19) && !facts.KernelAtLeast(6, 1))
	link, _ := facts.LinkWith("192.0.2.21")
	assert.Equal(t, link.MTU, 1450)
	_, found := facts.LinkWith("192.0.2.2")
	assert.Assert(t, !found)

	_, err = parseFacts("links \n", time.Time{}, 0)
	assert.ErrorContains(t, err, "reading the machine's links")
}

func TestSystemsAreRecognised(t *testing.T) {
	for line, want := range map[string]hostinfo.Family{
		"debian:": hostinfo.Debian, "ubuntu:debian": hostinfo.Debian, "linuxmint:ubuntu debian": hostinfo.Debian,
		"rocky:rhel centos fedora": hostinfo.RHEL, "rhel:fedora": hostinfo.RHEL, "flatcar:coreos": hostinfo.Flatcar, "arch:": "", ":": "",
	} {
		assert.Equal(t, parseOS(line).Family, want, line)
	}
}

func TestClockAllowsForTheRoundTrip(t *testing.T) {
	facts, err := parseFacts("arch x86_64\nclock 1601.000000000\n", time.Unix(1000, 0), 2*time.Second)
	assert.NilError(t, err)
	assert.Equal(t, facts.ClockAhead, 10*time.Minute)
	assert.Equal(t, facts.ClockDoubt, time.Second)
}

func TestNetworkIsReadWithoutIP(t *testing.T) {
	facts, err := parseFacts(`arch x86_64
raw-link eth0 1450
raw-link lo 65536
raw-route eth0	00000000	016433C6	0003	0	0	0	00000000	0	0	0
raw-route eth0	006433C6	00000000	0001	0	0	0	00FFFFFF	0	0	0
raw-address 127.0.0.1
raw-address 198.51.100.7
raw-address 198.51.100.7
`, time.Time{}, 0)
	assert.NilError(t, err)
	assert.DeepEqual(t, facts.Routes, []hostinfo.Route{
		{To: "default", Link: "eth0", Via: "198.51.100.1"}, {To: "198.51.100.0/24", Link: "eth0"},
	})
	assert.DeepEqual(t, facts.Links[0], hostinfo.Link{Name: "eth0", MTU: 1450, Addresses: []hostinfo.LinkAddress{{IP: "198.51.100.7"}}})
}

func TestParseVitals(t *testing.T) {
	v, err := parseVitals("Welcome!\nsystemd 252\nswap /dev/zram0\nport tcp 192B\ndisk /opt/bin 2049 4096 10 20 UNKNOWN (0x1) ro,noexec\nca YQ==\n")
	assert.NilError(t, err)
	assert.DeepEqual(t, v, hostinfo.Vitals{
		Systemd: 252, Swaps: []string{"/dev/zram0"}, Listening: []hostinfo.Port{{Protocol: "tcp", Number: 6443}}, CAs: []string{"a"},
		Disks: []hostinfo.Disk{{Folder: "/opt/bin", Device: "2049", Type: "UNKNOWN", Free: 40960, Size: 81920, ReadOnly: true, NoExec: true}},
	})
}

func TestOddOutputIsReadOrNamed(t *testing.T) {
	keys := []string{"kernel", "clock", "os", "links", "routes", "raw-link", "raw-route", "raw-address", "systemd", "memory", "port", "disk", "ca"}
	rapid.Check(t, func(r *rapid.T) {
		key := rapid.SampledFrom(keys).Draw(r, "key")
		out := "arch x86_64\n" + key + " " + rapid.StringMatching(`[0-9a-fA-F .:\[\]{}",=-]{0,40}`).Draw(r, "value")
		_, factsErr := parseFacts(out, time.Time{}, 0)
		_, vitalsErr := parseVitals(out)
		if err := errors.Join(factsErr, vitalsErr); err != nil {
			assert.ErrorContains(r, err, "reading the machine's "+key)
		}
	})
}
