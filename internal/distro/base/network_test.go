package base_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/distro/distrotest"
	"slipway/internal/hostinfo"
)

// writeNetworkUnit puts the first node's files in a new folder, and returns a script that runs its unit's commands from there.
func writeNetworkUnit(t *testing.T, c *distro.Cluster) string {
	services, err := base.Network(c, c.Nodes[0])
	assert.NilError(t, err)
	dir, script := t.TempDir(), "set -e\n"
	for _, f := range services[0].Files {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, filepath.Base(f.Path)), f.Content, 0o600))
		for line := range strings.Lines(strings.ReplaceAll(string(f.Content), "/etc/slipway/network", dir)) {
			if command, isSetUp := strings.CutPrefix(line, "ExecStartPre="); isSetUp {
				script += command
			}
		}
	}
	return script
}

// inOwnNetwork runs bash in new network and mount namespaces, and returns what it prints. It skips the test where those lack a tool.
func inOwnNetwork(t *testing.T, args ...string) string {
	bash := func(args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "unshare", append([]string{"--map-root-user", "--net", "--mount", "bash", "-eu"}, args...)...)
	}
	const tools = "nft list tables && iptables -t mangle -L && ip link add probe type vxlan id 1 dstport 8472"
	if out, err := bash("-c", tools).CombinedOutput(); err != nil {
		t.Skipf("nft, iptables or VXLAN does not work in a network namespace of its own: %v: %s", err, out)
	}
	run := bash(args...)
	var errors strings.Builder
	run.Stderr = &errors
	printed, err := run.Output()
	assert.NilError(t, err, errors.String())
	return string(printed)
}

// The test sends real VXLAN frames between network namespaces of its own. testdata/tunnel.sh has their layout.
func TestTheTunnelTakesFramesOnlyFromPeers(t *testing.T) {
	describe := func(count string) *distro.Cluster {
		c := distrotest.Describe(t, "pools: [{name: all, roles: [control-plane, etcd, worker], count: "+count+"}]")
		facts := &c.Nodes[0].Facts
		facts.Routes = []hostinfo.Route{{To: "default", Link: "public"}, {To: "192.0.2.0/24", Link: "eth0"}, {To: "192.0.2.0/24", Link: "second"}}
		return c
	}
	two, three := writeNetworkUnit(t, describe("2")), writeNetworkUnit(t, describe("3"))
	const want = `pod, through the node to a peer: dropped
pod, through the node to another host: arrives
peer: arrives
peer, on the second private card: arrives
stranger on the private network: dropped
stranger on the public network: dropped
stranger with a peer's address, to the public address: dropped
stranger with a peer's address, to the private address: dropped
next peer, before it is added: dropped
next peer, once it is added: arrives
next peer, once it is removed: dropped
`
	// Each names the tool that loads the rules at first, after the peer is added, and after it is removed.
	for _, tools := range []string{"nft nft nft", "iptables iptables iptables", "nft iptables nft", "iptables nft iptables"} {
		t.Run(tools, func(t *testing.T) {
			assert.Equal(t, inOwnNetwork(t, append([]string{"testdata/tunnel.sh", two, three}, strings.Fields(tools)...)...), want)
		})
	}
}

// Each host drops by default, and also drops UDP port 7 by name. testdata/allow-cluster.sh sends the packets.
func TestTheHostsOwnRulesAllowOnlyTheCluster(t *testing.T) {
	unit := writeNetworkUnit(t, distrotest.Describe(t, "pools: [{name: all, roles: [control-plane, etcd, worker], count: 2}]"))
	nft := func(family, policy, last string) string {
		chain := func(hook string) string {
			return fmt.Sprintf("chain %s { type filter hook %[1]s priority 0; policy %s; udp dport 7 drop; %s }; ", hook, policy, last)
		}
		return "nft 'table " + family + " filter { " + chain("input") + chain("forward") + "}'"
	}
	iptables := func(closing string) string {
		return "for chain in INPUT FORWARD; do iptables -A $chain -p udp --dport 7 -j DROP; iptables " + closing + "; done"
	}
	const want = `before, peer: dropped
peer: arrives
pod, to the node: arrives
pod, to the outside: arrives
stranger: dropped
stranger, through the node: dropped
stranger, to a pod: dropped
stranger, to a NodePort: dropped
peer, to a NodePort: arrives
stranger, answering a pod: arrives
peer, to a port that the host drops by name: dropped
a second run leaves the same rules
pod, once the owner has a rule for pods: dropped
`
	for name, rules := range map[string]string{
		"nft, by policy":              nft("inet", "drop", ""),
		"nft, IPv4 only":              nft("ip", "drop", ""),
		"nft, by a last rule":         nft("inet", "accept", `counter log prefix "no: " reject with icmpx admin-prohibited;`),
		"nft, with a chain in a rule": nft("inet", "drop", "tcp dport 22 jump { ip saddr 198.18.0.1 accept; drop; };"),
		"iptables, with a comment":    iptables("-A $chain -m comment --comment '999 drop all' -j DROP"),
		"iptables, by policy":         iptables("-P $chain DROP"),
		"iptables, by a last rule":    iptables("-A $chain -j REJECT --reject-with icmp-host-prohibited"),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, inOwnNetwork(t, "testdata/allow-cluster.sh", unit, rules), want) })
	}
	t.Run("Docker's", func(t *testing.T) {
		rules := "iptables -N DOCKER-USER; iptables -A FORWARD -j DOCKER-USER; " + iptables("-P $chain DROP")
		assert.Equal(t, inOwnNetwork(t, "testdata/allow-cluster.sh", unit, rules), strings.Replace(want, "NodePort: dropped", "NodePort: arrives", 1))
	})
}
