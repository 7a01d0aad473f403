# shellcheck shell=sh
# With "up", sets up the pod network. That replaces each entry in place, so running it again drops no packet.
# With "watch", puts back what goes missing. Both also keep up with the host's DNS servers and packet rules.
# Further arguments: the tunnel's hardware address and port, and the node's private address and link.
set -eu
mode=$1 mac=$2 port=$3 address=$4 link=$5
folder=${0%/*}
has_been_up=/run/slipway/network-up

# has_rules lists only chains, since an old nft crashes on the sets of a newer one.
has_rules() {
	nft list chains ip 2>/dev/null | grep -q '^table ip slipway ' || iptables --wait -t nat -C POSTROUTING -j SLIPWAY-EGRESS 2>/dev/null
}

has_tunnel() {
	routes=$(ip route show dev slipway0 2>/dev/null) || return 1
	[ "$(echo "$routes" | grep -c ' via ')" -ge "$(grep -c ' via ' "$folder/routes")" ]
}

# restart_proxy ends kube-proxy, so that it is started again. A flush has removed its rules too, and it writes them all only at its start.
restart_proxy() { pkill --ns $$ --nslist net --exact kube-proxy || :; }

set_up() {
	if [ -e $has_been_up ] && ! has_rules; then restart_proxy; fi
	# The rules come first, so that the tunnel does not open without them.
	sh -eu "$folder/rules.sh" "$folder/rules.nft" "$folder/rules.iptables" "$port"
	ip link show slipway0 >/dev/null 2>&1 ||
		ip link add slipway0 address "$mac" type vxlan id 1 local "$address" dev "$link" dstport "$port" nolearning
	ip -batch "$folder/routes"
	bridge -batch "$folder/peers"
	: >$has_been_up
}

# allow_cluster never fails, since rules that slipway cannot edit may let the cluster through already.
allow_cluster() {
	sed '/^#/d' "$folder/allowed" | xargs sh "$folder/allow-cluster.sh" || echo "the host's own packet rules could not be opened to the cluster" >&2
}

if [ "$mode" = up ]; then
	sh "$folder/resolvers.sh"
	allow_cluster
	set_up
	exit
fi
while sleep 10; do
	sh "$folder/resolvers.sh"
	allow_cluster
	if ! has_rules || ! has_tunnel; then
		echo "the pod network has lost its rules or its tunnel; setting it up again"
		set_up
	fi
done
