#!/usr/bin/env bash
# Runs as the node 192.0.2.11, in new network and mount namespaces, and prints what becomes of each sender's packet.
# Arguments: the network unit's commands, and those that load the host's own rules.
unit=$1 rules=$2
mount -t tmpfs none /run
sysctl -qw net.ipv4.ip_forward=1

# wire LINK ADDRESS FAR_ADDRESSES... joins a link of the node to a new namespace of the same name, whose gateway it is.
wire() {
	local link=$1 own=$2 && shift 2
	ip netns add "$link-far"
	ip link add "$link" up type veth peer name wire netns "$link-far"
	ip address add "$own" dev "$link"
	for address; do ip -n "$link-far" address add "$address" dev wire; done
	ip -n "$link-far" link set wire up
	ip -n "$link-far" route add default via "${own%/*}"
	# With one source port, a packet can be the answer to another.
	ip netns exec "$link-far" sysctl -qw net.ipv4.ip_local_port_range='40000 40000'
}
wire eth0 192.0.2.11/24 192.0.2.12/24
wire public 203.0.113.11/24 203.0.113.99/24
wire pod 10.244.0.1/30 10.244.0.2/30
eval "$rules"

# These chains come after the host's, so they count what those have let through. One plays a NodePort.
nft 'table ip late {
	counter passed {}
	chain node_port { type nat hook prerouting priority -100; udp dport 30009 dnat to 10.244.0.2:9; }
	chain input { type filter hook input priority 100; meta l4proto udp counter name passed; }
	chain forward { type filter hook forward priority 100; meta l4proto udp counter name passed; }
}'

# send NAME LINK TO PORT. The kernel has passed or dropped the packet by the time that the write returns.
send() {
	nft reset counter ip late passed >/dev/null
	ip netns exec "$2-far" bash -c "echo packet >/dev/udp/$3/$4"
	if nft list counter ip late passed | grep -q 'packets 0 '; then echo "$1: dropped"; else echo "$1: arrives"; fi
}

send 'before, peer' eth0 192.0.2.11 9
sh -c "$unit"
send peer eth0 192.0.2.11 9
send 'pod, to the node' pod 10.244.0.1 9
send 'pod, to the outside' pod 203.0.113.99 40000
send stranger public 203.0.113.11 9
send 'stranger, through the node' public 192.0.2.12 9
send 'stranger, to a pod' public 10.244.0.2 9
send 'stranger, to a NodePort' public 203.0.113.11 30009
send 'peer, to a NodePort' eth0 192.0.2.11 30009
send 'stranger, answering a pod' public 203.0.113.11 40000
send 'peer, to a port that the host drops by name' eth0 192.0.2.11 7

all_rules() { nft --stateless list ruleset 2>/dev/null && { iptables -S 2>/dev/null || :; }; }
once=$(all_rules)
sh -c "$unit"
[[ $(all_rules) != "$once" ]] || echo 'a second run leaves the same rules'

if [[ $rules == nft* ]]; then
	nft add rule "$(cut -d ' ' -f 3 <<<"$rules")" filter forward ip saddr 10.244.0.0/16 tcp dport 443 accept
else
	iptables -I FORWARD -s 10.244.0.0/16 -p tcp --dport 443 -j ACCEPT
fi
sh -c "$unit"
send 'pod, once the owner has a rule for pods' pod 10.244.0.1 9
