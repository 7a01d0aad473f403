remove_links() {
	has ip || return 0
	for link in slipway0 cni0 flannel.1 cilium_host cilium_vxlan vxlan.calico kube-ipvs0; do
		[ ! -e "/sys/class/net/$link" ] || was_found link "$link" || ip link delete "$link"
	done
	# The files that made slipway's other routes still say which they are.
	{
		sed -n 's/^route replace \(unreachable .*\)/\1/p' /etc/slipway/network/routes || :
		sed -n 's/^ExecStart=ip route replace \([^ ]*\) .*/\1/p' /etc/systemd/system/slipway-host.service || :
	} 2>/dev/null | while read -r route; do
		ip route delete $route 2>/dev/null || :
	done
}

# remove_chains deletes the chains of Kubernetes and its network, and the jumps to them. It rewrites no other rule.
remove_chains() {
	rules=$(saved_rules "$1")
	for table in $(printf '%s\n' "$rules" | sed -n 's/^\*//p'); do
		own=$(printf '%s\n' "$rules" | sed -n "/^\*$table\$/,/^COMMIT/p")
		chains=$(printf '%s\n' "$own" | sed -nE 's/^:((SLIPWAY-|KUBE-|CNI-|FLANNEL-|CILIUM_|cali-)[^ ]*) .*/\1/p' | while read -r chain; do
			was_found chain "$1" "$chain" || echo "$chain"
		done)
		[ -n "$chains" ] || continue
		{
			echo "*$table"
			printf '%s\n' "$own" | sed -nE 's/^-A (.* -[jg] ([^ ]+))$/\2 \1/p' | while read -r target rule; do
				case $newline$chains$newline in *"$newline$target$newline"*) printf '%s\n' "-D $rule" ;; esac
			done
			printf -- '-F %s\n' $chains
			printf -- '-X %s\n' $chains
			echo COMMIT
		} | "$1-restore" --wait --noflush
	done
}

# close_own_tables takes out what allow-cluster.sh added to the host's own nftables tables.
close_own_tables() {
	has nft || return 0
	nft list chains | awk '$1 == "table" { table = $2 " " $3 } $1 == "chain" && $2 ~ /^slipway_(input|forward)$/ { print table, $2 }' |
		while read -r family table own; do
			# This alone closes the host again, and works even where an old nft crashes on a newer one's sets.
			nft flush chain "$family" "$table" "$own"
			{
				nft --handle --terse list table "$family" "$table" | awk -v table="$family $table" -v own="$own" '
					$1 == "chain" { chain = $2 }
					$1 == "jump" && $2 == own { print "delete rule", table, chain, "handle", $NF }'
				echo "delete chain $family $table $own"
			} | nft -f - || echo "the empty chain $own stays in the table $family $table until the next boot" >&2
		done
}

# remove_unreadable_tables deletes kube-proxy's, if the host's nft crashes on their sets, as one before 1.1.2 does on a newer one's.
# nft reads no set in a batch that flushes a family, so this flushes one that has no table.
remove_unreadable_tables() {
	has nft && ! nft list tables >/dev/null 2>&1 && [ -z "$(nft list chains arp)" ] || return 0
	for family in ip ip6; do
		was_found table $family kube-proxy || nft "flush ruleset arp; delete table $family kube-proxy" 2>/dev/null || :
	done
}

remove_tables() {
	has nft || return 0
	nft list tables | while read -r _ family name; do
		! was_found table "$family" "$name" || continue
		case $name in
		slipway | kube-proxy | cni_hostport | cni_plugins_masquerade) ;;
		# iptables makes these as it needs them. One that holds anything is now someone else's.
		filter | nat | mangle | raw) ! nft list table "$family" "$name" 2>&1 | grep -qvE '^\s*(table .*|chain .*|type .* policy accept;|\}|#.*)?$' || continue ;;
		*) continue ;;
		esac
		nft delete table "$family" "$name"
	done
}

remove_network() {
	remove_links
	remove_unreadable_tables
	for firewall in $firewalls; do remove_chains "$firewall"; done
	close_own_tables
	remove_tables
	# A bridge means that containers or virtual machines have come to rely on forwarding.
	set -- /sys/class/net/*/bridge
	if was_found forwarding 0 && [ ! -e "$1" ]; then echo 0 >/proc/sys/net/ipv4/ip_forward; fi
}
