#!/bin/bash
# Tries redirects between two network namespaces. Arguments: the command that sets them, as far as its own arguments.
# This host is 198.51.100.1 on the private link, where the peer is 198.51.100.2. It also has a public link.
set -eu
redirect=("$@")
unshare --net sleep 60 >/dev/null 2>&1 &
peer=$!
trap 'kill $peer' EXIT
while [ "$(readlink /proc/$peer/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done
on_peer() { nsenter --net --target $peer "$@"; }

ip link set lo up
ip link add private up type veth peer name private netns $peer
ip address add 198.51.100.1/24 dev private
on_peer sh -ec 'ip link set private up; ip address add 198.51.100.2/24 dev private'
ip link add public up type veth peer name outside
ip link set outside up
ip address add 203.0.113.1/24 dev public

# dial prints whether the peer's port 2380 got a connection from the private address, and its refusal came back.
dial() {
	on_peer nft 'flush ruleset; table ip t { chain input { type filter hook input priority 0; ip saddr 198.51.100.1 tcp dport 2380 counter; }; }'
	answer=$(timeout 2 bash -c ": </dev/tcp/$2/$3" 2>&1 || :)
	if [[ $answer == *refused* ]] && ! on_peer nft list ruleset | grep -q 'packets 0 '; then echo "$1: arrives"; else echo "$1: lost"; fi
}

set_all() {
	"${redirect[@]}" 198.51.100.1 192.0.2.2:2380 198.51.100.2:2380 198.51.100.1:2380 198.51.100.2:2380 198.51.100.2:2382 198.51.100.2:2380
}

dial before 192.0.2.2 2380
set_all
dial "with no route" 192.0.2.2 2380
dial "to what is now its own address" 198.51.100.1 2380
dial "to another port" 198.51.100.2 2382
dial "to a port that is not redirected" 198.51.100.1 2379
ip route add default via 203.0.113.254
set_all
dial "with a route through the public link" 192.0.2.2 2380
ip route delete default
set_all
"${redirect[@]}" 198.51.100.1
dial after 192.0.2.2 2380
echo "left: $(nft list tables; ip route show dev lo)"
