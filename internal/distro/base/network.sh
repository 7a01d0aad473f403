# shellcheck shell=sh
# Sets up the pod network, and keeps it so. It replaces each entry in place, so running it again drops no packet.
# Arguments: "up" or "watch", the tunnel's hardware address and port, and the node's private address and link.
set -eu
mode=$1 mac=$2 port=$3 address=$4 link=$5
folder=${0%/*}

# write_resolvers gives pods the host's DNS servers. Pods have no IPv6, and the kubelet takes only the first three.
write_resolvers() {
	source=/etc/resolv.conf
	if grep -qs '^nameserver 127\.0\.0\.53' $source; then source=/run/systemd/resolve/resolv.conf; fi
	[ -e $source ] || source=/dev/null
	mkdir -p /run/slipway
	awk '$1 == "nameserver" && $2 ~ /:/ { ipv6 = ipv6 $0 "\n"; next }
		$1 == "nameserver" { has_ipv4 = 1 }
		{ print }
		END { if (!has_ipv4) printf "%s", ipv6 }' $source >"/run/slipway/resolv.$$"
	mv "/run/slipway/resolv.$$" /run/slipway/resolv.conf
}

has_rules() {
	nft list chain ip slipway egress 2>/dev/null | grep -q masquerade || iptables --wait -t nat -C POSTROUTING -j SLIPWAY-EGRESS 2>/dev/null
}

has_tunnel() {
	routes=$(ip route show dev slipway0 2>/dev/null) || return 1
	[ "$(echo "$routes" | grep -c ' via ')" -ge "$(grep -c ' via ' "$folder/routes")" ]
}

# Whatever took slipway's rules has taken kube-proxy's too, and only a start makes it write them all at once.
restart_proxy() { pkill --ns $$ --nslist net --exact kube-proxy || :; }

up() {
	has_rules || restart_proxy
	# The rules come first, so that the tunnel does not open without them.
	sh -eu "$folder/rules.sh" "$folder/rules.nft" "$folder/rules.iptables" "$port"
	ip link show slipway0 >/dev/null 2>&1 ||
		ip link add slipway0 address "$mac" type vxlan id 1 local "$address" dev "$link" dstport "$port" nolearning
	ip -batch "$folder/routes"
	bridge -batch "$folder/peers"
}

follow_host() {
	write_resolvers
	sh "$folder/admit.sh" "$folder/admitted"
}

if [ "$mode" = up ]; then
	follow_host
	up
	exit
fi
while sleep 10; do
	follow_host
	if ! has_rules || ! has_tunnel; then
		echo "the pod network has lost its rules or its tunnel; setting it up again"
		up
	fi
done
