# shellcheck shell=sh
# With "up", sets up the pod network. That replaces each entry in place, so running it again drops no packet.
# With "watch", does so again whenever faults.sh finds something. Both also keep up with the host's DNS servers and packet rules.
set -eu
mode=$1
folder=${0%/*}
read -r mac port address link <<END
$(sed '/^#/d' "$folder/tunnel")
END

# allow_cluster never fails, since rules that slipway cannot edit may let the cluster through already.
allow_cluster() {
	if sed '/^#/d' "$folder/allowed" | xargs sh "$folder/allow-cluster.sh" repair; then
		rm -f /run/slipway/cannot-allow-cluster
	else
		echo "the host's own packet rules could not be opened to the cluster" >&2
		: >/run/slipway/cannot-allow-cluster
	fi
}

# A change of ip_forward reaches every link, but one link's setting can also be changed alone.
turn_on_forwarding() {
	for setting in /proc/sys/net/ipv4/ip_forward "/proc/sys/net/ipv4/conf/$link/forwarding" /proc/sys/net/ipv4/conf/slipway0/forwarding; do
		[ "$(cat "$setting")" = 1 ] || echo 1 >"$setting"
	done
}

set_up_tunnel() {
	case $(ip -details -oneline link show slipway0 2>/dev/null) in
	*" local $address dev $link "*"dstport $port "*) ;;
	*)
		# These settings are fixed when the link is made.
		ip link delete slipway0 2>/dev/null || :
		ip link add slipway0 address "$mac" type vxlan id 1 local "$address" dev "$link" dstport "$port" nolearning
		;;
	esac
	# Setting the hardware address empties the link's neighbours, even if it stays the same.
	ip link show slipway0 | grep -qF "$mac" || ip link set slipway0 address "$mac"
	ip -batch "$folder/routes"
	bridge -batch "$folder/peers"
}

set_up() {
	# The rules come first, so that the tunnel does not open without them.
	sh -eu "$folder/rules.sh" "$folder/rules.nft" "$folder/rules.iptables" "$port"
	set_up_tunnel
	turn_on_forwarding
	sh "$folder/proxy-rules.sh" repair || echo "kube-proxy could not be made to write its rules again" >&2
	sh "$folder/host-ports.sh" repair || echo "the rules of pods' host ports could not be put back" >&2
}

if [ "$mode" = up ]; then
	sh "$folder/resolvers.sh"
	allow_cluster
	set_up
	exit
fi
while sleep 10; do
	sh "$folder/resolvers.sh"
	faults=$(sh "$folder/faults.sh")
	allow_cluster
	if [ -n "$faults" ]; then
		echo "$faults" | sed 's/^/repairing: /'
		set_up
	fi
done
