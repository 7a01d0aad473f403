package static

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"

	"slipway/internal/infra"
)

// seenWith takes links such as "eth0=10.0.0.1/24". SSH arrived at the one that ends with a star.
func seenWith(t assert.TestingT, n int, links string) *machine {
	out := fmt.Sprintf("stack %d\n", n)
	for word := range strings.FieldsSeq(links) {
		word, arrival := strings.CutSuffix(word, "*")
		link, prefix, _ := strings.Cut(word, "=")
		out += fmt.Sprintf("address %s    inet %s scope global %[1]s\\       valid_lft forever\n", link, prefix)
		if ip, _, _ := strings.Cut(prefix, "/"); arrival {
			out += "connection 198.51.100.9 50000 " + ip + " 22\n"
		}
	}
	seen, err := parseReport(out)
	assert.NilError(t, err)
	return &machine{report: seen}
}

func TestPrivateAddressOfTheFirstHost(t *testing.T) {
	for _, test := range []struct {
		want  string
		hosts []string
	}{
		{"10.0.2.15", []string{"eth0=10.0.2.15/24*"}},
		{"192.168.56.2", []string{"eth0=10.0.2.15/24* eth1=192.168.56.2/24"}},
		{"10.0.0.2", []string{"eth0=203.0.113.2/24* ens10=10.0.0.2/32", "eth0=203.0.113.3/24* ens10=10.0.0.3/32"}},
		{"203.0.113.2", []string{"eth0=203.0.113.2/24 docker0=172.17.0.1/16"}},
		{"10.1.0.2", []string{"eth0=10.0.0.2/24* eth1=10.1.0.2/24", "eth0=10.1.0.3/24*"}},
		{"10.0.0.2", []string{"eth0=10.0.0.2/24* eth1=10.1.0.2/24", "eth0=10.0.0.3/24* eth1=10.1.0.3/24"}},
		{"10.0.0.2", []string{"eth0=10.0.0.2/24 eth0=10.0.0.100/32"}},
		{"10.8.0.2", []string{"tun0=10.8.0.2"}},
		{"no IPv4 address of its own", []string{"eth0=10.0.2.15/24*", "eth0=10.0.2.15/24*"}},
		{"any of 10.17.0.5 (eth0), 10.1.0.2 (eth1)", []string{"eth0=203.0.113.2/20* eth0=10.17.0.5/16 eth1=10.1.0.2/20"}},
	} {
		var machines []*machine
		for n, links := range test.hosts {
			machines = append(machines, seenWith(t, n, links))
		}
		choosePrivateAddresses(machines)
		if first := machines[0]; first.trouble != nil && strings.Contains(test.want, " ") {
			assert.Check(t, cmp.ErrorContains(first.trouble, test.want))
		} else {
			assert.Check(t, cmp.Equal(first.private, test.want), test.hosts)
		}
	}
}

func TestAHostThatHasLostItsPrivateAddress(t *testing.T) {
	const refused = "no longer has its private address"
	onEth1 := infra.Identity{HostKey: "pinned", Address: "node.example", PrivateAddress: "10.0.0.2", PrivateLink: "eth1"}
	onAnyLink := infra.Identity{HostKey: "pinned", Address: "node.example", PrivateAddress: "10.0.0.2"}
	servesSSH := infra.Identity{HostKey: "pinned", Address: "10.0.0.2", PrivateAddress: "10.0.0.2"}
	for _, test := range []struct {
		recorded    infra.Identity
		links, want string
	}{
		{onEth1, "eth0=192.168.1.2/24* eth1=10.9.0.2/24 eth1=10.0.0.2/24", "10.0.0.2"},
		{onEth1, "eth0=192.168.1.2/24* eth1=10.9.0.2/24", "10.9.0.2"},
		{onEth1, "eth0=192.168.1.2/24*", refused},
		{onEth1, "eth1=203.0.113.2/24*", refused},
		{onAnyLink, "eth0=192.168.1.2/24* eth1=10.0.0.7/24", "10.0.0.7"},
		{onAnyLink, "eth0=192.168.1.2/24* eth1=10.9.0.2/24", refused},
		{servesSSH, "eth0=192.168.1.2/24* eth1=10.9.0.2/24", "192.168.1.2"},
	} {
		m := seenWith(t, 0, test.links)
		m.recorded = test.recorded
		choosePrivateAddresses([]*machine{m})
		if test.want == refused {
			assert.Check(t, cmp.ErrorContains(m.trouble, refused), test.links)
		} else {
			assert.Check(t, cmp.Equal(m.private, test.want), test.links)
		}
	}
}

func TestAChosenAddressIsThatHostsAlone(t *testing.T) {
	links := rapid.StringMatching(`((eth[01]|docker0)=(10|11)\.0\.[02]\.1[3-5]/(24|32)\*? ){0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		var machines []*machine
		for n, text := range rapid.SliceOfN(links, 1, 4).Draw(t, "hosts") {
			machines = append(machines, seenWith(t, n, text))
		}
		choosePrivateAddresses(machines)
		for _, m := range machines {
			for _, other := range machines {
				assert.Assert(t, m.trouble != nil || other.report.holds(m.private) == (other == m))
			}
		}
	})
}
