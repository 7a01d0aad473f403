#!/usr/bin/env bash
# Runs as the node 192.0.2.11, in new network and mount namespaces, and prints what becomes of each sender's frame.
# Arguments: the network unit's commands with one peer, the same with two, and the tool that works at each of three runs.
one_peer=$1 two_peers=$2
mount -t tmpfs none /run
sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0

# wire LINK ADDRESS NAMESPACE ADDRESSES... joins a link of the node to a new namespace, whose gateway it is.
wire() {
	local link=$1 own=$2 far=$3 && shift 3
	ip netns add "$far"
	ip link add "$link" type veth peer name wire netns "$far"
	ip address add "$own" dev "$link"
	ip link set "$link" up
	for address; do ip -n "$far" address add "$address" dev wire; done
	ip -n "$far" link set wire up
	ip -n "$far" route add default via "${own%/*}" dev wire onlink
	ip netns exec "$far" sysctl -qw net.ipv6.conf.default.disable_ipv6=1 2>/dev/null || :
}
wire eth0 192.0.2.11/24 private 192.0.2.12/24 192.0.2.13/24 192.0.2.99/24
wire second 198.18.0.1/24 second 198.18.0.2/24 192.0.2.12/32
wire public 203.0.113.11/24 public 203.0.113.99/24 192.0.2.12/32
wire pod 10.244.0.1/30 pod 10.244.0.2/30
ip -n private link add slipway0 up type vxlan id 1 dstport 8472 nolearning

# run_unit TOOL COMMANDS runs the unit. For iptables, nft fails to load rules, as an old one does.
mkdir /run/old
printf '#!/bin/sh\n[ "$%s" != -f ] && exec %s "$@"\n' 1 "$(command -v nft)" >/run/old/nft
chmod +x /run/old/nft
run_unit() {
	if [[ $1 == iptables ]]; then PATH=/run/old:$PATH sh -c "$2"; else sh -c "$2"; fi
}

received() { "$@" cat /proc/net/dev | awk '$1 == "slipway0:" { print $3 }'; }

# send NAME NAMESPACE FROM TO [WHERE...] sends one frame, and looks at the tunnel of the node, or of WHERE.
# The kernel has delivered or dropped the frame by the time that the write returns.
send() {
	local name=$1 sender=$2 from=$3 to=$4 before && shift 4
	before=$(received "$@")
	ip -n "$sender" link add out up type vxlan id 1 local "$from" remote "$to" dstport 8472 nolearning
	ip -n "$sender" address add 198.19.0.1/24 dev out
	ip netns exec "$sender" bash -c 'echo frame >/dev/udp/198.19.0.2/9'
	ip -n "$sender" link delete out
	if (($(received "$@") > before)); then echo "$name: arrives"; else echo "$name: dropped"; fi
}

run_unit "$3" "$one_peer"
send 'pod, through the node to a peer' pod 10.244.0.2 192.0.2.12 ip netns exec private
send 'pod, through the node to another host' pod 10.244.0.2 192.0.2.99 ip netns exec private
# A namespace cannot have two tunnels with one ID.
ip -n private link delete slipway0
send peer private 192.0.2.12 192.0.2.11
send 'peer, on the second private card' second 192.0.2.12 192.0.2.11
send 'stranger on the private network' private 192.0.2.99 192.0.2.11
send 'stranger on the public network' public 203.0.113.99 203.0.113.11
send "stranger with a peer's address, to the public address" public 192.0.2.12 203.0.113.11
send "stranger with a peer's address, to the private address" public 192.0.2.12 192.0.2.11
send 'next peer, before it is added' private 192.0.2.13 192.0.2.11
run_unit "$4" "$two_peers"
send 'next peer, once it is added' private 192.0.2.13 192.0.2.11
run_unit "$5" "$one_peer"
send 'next peer, once it is removed' private 192.0.2.13 192.0.2.11
