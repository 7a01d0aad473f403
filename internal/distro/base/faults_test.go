package base_test

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/distro/distrotest"
)

// findAndRepair takes the network unit's commands, and then commands that each break something. It prints the faults of each.
const findAndRepair = `unit=$1 && shift
folder=$(dirname "$(grep -o '/[^ ]*/network.sh' <<<"$unit")")
mount -t tmpfs none /run
ip link add eth0 up type veth peer name wire
ip link set wire up
ip address add 192.0.2.11/24 dev eth0
sh -c "$unit"
for command; do
	eval "$command" >/dev/null
	sh "$folder/faults.sh" | tr '\n' ';'
	sh -c "$unit"
	sh "$folder/faults.sh" | sed 's/^/still: /' | tr '\n' ';'
	echo
done`

func TestEachFaultInTheLiveNetworkIsNamedAndRepaired(t *testing.T) {
	t.Parallel()
	c := distrotest.Describe(t, "pools: [{name: all, roles: [control-plane, etcd, worker], count: 2}]")
	c.Nodes[0].Facts.Routes = nil
	faults := []struct{ command, named string }{
		{"true", "^$"},
		{"ip link delete slipway0", "slipway0 is missing"},
		{"ip link set slipway0 down", "slipway0 is down"},
		{"ip link set slipway0 mtu 1300", "no longer has 'mtu 1450'"},
		{"ip link set slipway0 address 02:00:00:00:00:01", "no longer has 'link/ether 02:53:"},
		{"ip link delete slipway0; ip link add slipway0 up type vxlan id 1 local 192.0.2.9 dev eth0 dstport 8472", "no longer has 'local 192.0.2.11'"},
		{"ip address flush dev slipway0", "lacks the address '10.244.0.0/32'"},
		{"ip route flush dev slipway0", "lacks the route '10.244.1.0/24 via 10.244.1.0'"},
		{"ip route flush type unreachable", "lacks the route 'unreachable 10.244.0.0/24'"},
		{"ip link set eth0 down; ip link set eth0 up", "lacks the route '10.96."},
		{"ip neighbour flush dev slipway0 nud permanent", "lacks the neighbour '10.244.1.0 "},
		{"bridge fdb delete 02:53:0a:f4:01:00 dev slipway0 dst 192.0.2.12 self", "lacks the forwarding entry .* dst 192.0.2.12'"},
		{"sysctl net.ipv4.ip_forward=0", "forwarding is off .*/ip_forward"},
		{"sysctl net.ipv4.conf.eth0.forwarding=0", "forwarding is off .*/eth0/"},
		{"nft flush ruleset", "masquerading rule is gone.*strangers"},
		{"nft flush chain ip slipway egress", "^the masquerading rule is gone[^;]*;$"},
		{"nft flush chain ip slipway from_peers", "^the rules that keep strangers"},
		{"iptables -P FORWARD DROP", "FORWARD chain in iptables drops"},
		{"iptables -F SLIPWAY-FORWARD", "FORWARD chain in iptables drops"},
		{"nft 'table inet own { chain in { type filter hook input priority 0; policy drop; }; }'", "in chain in the nftables table inet own drops"},
	}
	args := []string{"-c", findAndRepair, "test", writeNetworkUnit(t, c)}
	for _, fault := range faults {
		args = append(args, fault.command)
	}

	lines := strings.Split(strings.TrimSuffix(inOwnNetwork(t, args...), "\n"), "\n")

	assert.Assert(t, cmp.Len(lines, len(faults)))
	for i, fault := range faults {
		assert.Check(t, cmp.Regexp(fault.named, lines[i]), fault.command)
		assert.Check(t, !strings.Contains(lines[i], "still: "), "%s: %s", fault.command, lines[i])
	}
}
