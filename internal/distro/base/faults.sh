# shellcheck shell=sh
# Prints a line for each way in which the live pod network differs from the files in this folder. It changes nothing.
# network.sh repairs what it finds, and slipway's status and plan report it.
set -eu
folder=${0%/*}
read -r mac port address link <<END
$(sed '/^#/d' "$folder/tunnel")
END

forwarding() {
	for setting in /proc/sys/net/ipv4/ip_forward "/proc/sys/net/ipv4/conf/$link/forwarding" /proc/sys/net/ipv4/conf/slipway0/forwarding; do
		[ -e "$setting" ] || continue
		if [ "$(cat "$setting")" = 0 ]; then
			echo "IP forwarding is off ($setting is 0), so pods reach nothing beyond the node"
			return
		fi
	done
}

# missing FILE PATTERN reads the kernel's entries, and prints the first of the file's that is not among them.
# The pattern matches a line of the file, and its group is how the kernel's entry begins.
missing() {
	awk -v wanted="$(sed -n "s/^$2\$/\\1/p" "$folder/$1" | tr '\n' ';')" '
		{ entry = ""; for (i = 1; i <= NF; i++) { entry = entry (i > 1 ? " " : "") $i; present[entry] = 1 } }
		END { count = split(wanted, entries, ";"); for (i = 1; i < count; i++) if (!(entries[i] in present)) { print entries[i]; exit } }'
}

# report WHAT turns the output of missing into a fault.
report() { sed "s/.*/the pod network lacks the $1 '&'/"; }

tunnel() {
	if ! details=$(ip -details -oneline link show slipway0 2>/dev/null); then
		echo "the tunnel link slipway0 is missing, so pods reach no other node"
		return
	fi
	mtu=$(sed -n 's/^link set slipway0 mtu \([0-9]*\) up$/\1/p' "$folder/routes")
	case $details in
	*[,\<]UP[,\>]*) ;;
	*) echo "the tunnel link slipway0 is down, so pods reach no other node" && return ;;
	esac
	for setting in "mtu $mtu" "link/ether $mac" "local $address" "dev $link" "dstport $port"; do
		case $details in
		*" $setting "*) ;;
		*) echo "the tunnel link slipway0 no longer has '$setting'" ;;
		esac
	done
	ip -4 -oneline address show dev slipway0 | awk '{ print $4 }' | missing routes 'address replace \([^ ]*\) .*' | report address
	ip -4 route show | missing routes 'route replace \(\(unreachable \)\{0,1\}[^ ]*\( via [^ ]*\)\{0,1\}\).*' | report route
	ip -4 neighbour show dev slipway0 nud permanent | missing routes 'neighbor replace \(.*\) dev .*' | report neighbour
	bridge fdb show dev slipway0 | sed 's/ dst / dev slipway0 dst /' | missing peers 'fdb replace \(.*\) self .*' | report 'forwarding entry'
}

# has_nft_rules PATTERN reports whether slipway's table has as many rules that match as its file.
has_nft_rules() { [ "$(echo "$table" | grep -Ec "$1")" = "$(grep -Ec "$1" "$folder/rules.nft")" ]; }

has_iptables_rules() {
	iptables --wait -t "$1" -S "$2" 2>/dev/null | grep -q -- "-j $3\$" && iptables --wait -t "$1" -S "$3" | grep -q -- "-j $4\$"
}

# packet_rules accepts either of the forms that rules.sh loads. It lists one table, since an old nft crashes on the sets of others.
packet_rules() {
	table=$(nft list table ip slipway 2>/dev/null) || :
	has_nft_rules ' masquerade$' || has_iptables_rules nat POSTROUTING SLIPWAY-EGRESS MASQUERADE ||
		echo "the masquerading rule is gone, so pods reach nothing outside the cluster"
	has_nft_rules ' (return|drop|jump [a-z_]+)$' || has_iptables_rules mangle INPUT SLIPWAY-FROM-PEERS DROP ||
		echo "the rules that keep strangers out of the tunnel are gone"
}

forwarding
tunnel
packet_rules
# Rules that slipway cannot edit may let the cluster through already. slipway check tells.
if [ ! -e /run/slipway/cannot-allow-cluster ]; then
	sed '/^#/d' "$folder/allowed" | xargs sh "$folder/allow-cluster.sh" look || :
fi
sh "$folder/proxy-rules.sh" look || :
sh "$folder/host-ports.sh" look
