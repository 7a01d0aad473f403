# shellcheck shell=sh
# Lets the cluster's packets through each of the host's own chains that drops by default, as Docker's FORWARD does.
# An accept in slipway's own table would not help, since a packet must pass every chain on its hook.
# The jump goes after the rules that the chain has, so those still win.
# A table whose rules name the pod range or the tunnel gets nothing: its owner has decided what pods may do.
# Arguments: "repair", or "look" to only print the chains that need it; the pod range; the other nodes' addresses.
set -eu
mode=$1 pods=$2
shift 2
peers=$*
# shellcheck source=internal/distro/base/proxy-tools.sh
. "${0%/*}/proxy-tools.sh"

names_pods() { grep -qF -e "$pods" -e slipway0; }

# report_if_closed CHAIN prints a fault if the chain lacks the $jump, or that leads to rules other than the $wanted ones.
report_if_closed() {
	[ -n "$wanted" ] || return 0
	if [ -z "$jump" ] || [ "$present" != "$wanted" ]; then echo "the host's $1 drops the cluster's packets: it has a policy or last rule of DROP"; fi
}

# iptables_rules CHAIN prints the rules of SLIPWAY-CHAIN, as iptables -S would.
iptables_rules() {
	own="-A SLIPWAY-$1"
	echo "$own -s $pods -j ACCEPT"
	if [ "$1" = INPUT ]; then
		for peer in $peers; do echo "$own -s $peer/32 -j ACCEPT"; done
		return
	fi
	echo "$own -d $pods -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"
	for peer in $peers; do echo "$own -s $peer/32 -d $pods -m conntrack --ctstate DNAT -j ACCEPT"; done
	# Docker closes this chain by itself, and opens it to the ports that it publishes. NodePorts and host ports are the same.
	if "$iptables" --wait -S FORWARD | grep -q -- '-j DOCKER-USER$'; then echo "$own -d $pods -m conntrack --ctstate DNAT -j ACCEPT"; fi
}

allow_in_iptables() {
	iptables=$1 chain=$2
	rules=$("$iptables" --wait -S "$chain" 2>/dev/null) || return 0
	comment='( -m comment --comment ("[^"]*"|[^ ]*))?'
	if printf '%s\n' "$rules" | tail -n 1 | grep -Eq "^-A $chain$comment -j (DROP|REJECT)( |\$)"; then
		# The first line is the policy, so the last rule's number is one less than the count.
		place="-I $chain $(($(printf '%s\n' "$rules" | wc -l) - 1))"
	elif printf '%s\n' "$rules" | grep -qx -- "-P $chain DROP"; then
		place="-A $chain"
	else
		return 0
	fi

	wanted=$(iptables_rules "$chain")
	if "$iptables" --wait -S | grep -Ev '^-A (SLIPWAY|KUBE|CNI)-' | names_pods; then wanted=''; fi
	present=$("$iptables" --wait -S "SLIPWAY-$chain" 2>/dev/null | sed 1d)
	jump=$(printf '%s\n' "$rules" | grep -x -- "-A $chain -j SLIPWAY-$chain") || :
	if [ "$mode" = look ]; then
		report_if_closed "$chain chain in $iptables"
		return
	fi
	if [ "$present" != "$wanted" ]; then
		printf '*filter\n:SLIPWAY-%s - [0:0]\n%s\nCOMMIT\n' "$chain" "$wanted" | "$iptables-restore" --wait --noflush
	fi
	if [ -n "$wanted" ] && [ -z "$jump" ]; then
		# shellcheck disable=SC2086 # the place is several words
		"$iptables" --wait $place -j "SLIPWAY-$chain"
	fi
}

# nft_rules HOOK prints the rules of slipway_HOOK.
nft_rules() {
	echo "ip saddr $pods accept"
	if [ "$1" = input ]; then
		for peer in $peers; do echo "ip saddr $peer accept"; done
	else
		echo "ip daddr $pods ct state established,related accept"
		for peer in $peers; do echo "ip saddr $peer ip daddr $pods ct status dnat accept"; done
	fi
}

# filter_chains prints FAMILY TABLE CHAIN HOOK for each chain that filters IPv4's input or forwarding.
# It reads no set, since an old nft crashes on those of a newer one.
filter_chains() {
	nft list chains | awk '
		$1 == "table" { family = $2; table = $3 }
		$1 == "chain" { chain = $2 }
		$1 == "type" && $2 == "filter" && $4 ~ /^(input|forward)$/ && family ~ /^(ip|inet)$/ { print family, table, chain, $4 }'
}

# final_drop prints the handle of a chain's last rule, if that drops or rejects everything.
# Such a rule looks like: counter log prefix "denied: " reject with icmp type host-prohibited # handle 7
final_drop() {
	counting_or_logging='(counter |log( prefix "[^"]*"| (level|flags|group) [a-z0-9]+)* )*'
	# A rule of the chain itself has two tabs before it.
	tabs=$(printf '\t\t')
	grep "^${tabs}[^[:space:]]" | tail -n 1 | grep -E "^$tabs$counting_or_logging(drop|reject) " | sed -n 's/.* # handle \([0-9][0-9]*\)$/\1/p'
}

allow_in_nft() {
	family=$1 table=$2 chain=$3 hook=$4 own=slipway_$4
	rules=$(nft --handle --stateless list chain "$family" "$table" "$chain")
	handle=$(printf '%s\n' "$rules" | final_drop)
	if [ -n "$handle" ]; then
		place="insert rule $family $table $chain position $handle"
	elif printf '%s\n' "$rules" | grep -q 'policy drop;'; then
		place="add rule $family $table $chain"
	else
		return 0
	fi

	wanted=$(nft_rules "$hook")
	if nft --terse list table "$family" "$table" | sed '/chain slipway_/,/}/d' | names_pods; then wanted=''; fi
	present=$(nft list chain "$family" "$table" "$own" 2>/dev/null | sed -n 's/^[[:space:]]*\(.* accept\)$/\1/p')
	jump=$(printf '%s\n' "$rules" | grep "jump $own") || :
	if [ "$mode" = look ]; then
		report_if_closed "$chain chain in the nftables table $family $table"
		return
	fi
	if [ "$present" != "$wanted" ]; then
		additions=$(printf '%s\n' "$wanted" | sed -n "s/..*/add rule $family $table $own &;/p")
		any_nft "add chain $family $table $own; flush chain $family $table $own; $additions"
	fi
	if [ -n "$wanted" ] && [ -z "$jump" ]; then any_nft "$place jump $own"; fi
}

# iptables_programs prints one for each of the kernel's two sets of iptables rules. A packet must pass both.
iptables_programs() {
	echo iptables
	case $(iptables --version) in
	# To ask iptables-legacy would make its tables.
	*nf_tables*) if grep -qsx filter /proc/net/ip_tables_names; then echo iptables-legacy; fi ;;
	*) echo iptables-nft ;;
	esac
}

for program in $(iptables_programs); do
	allow_in_iptables "$program" INPUT
	allow_in_iptables "$program" FORWARD
done
filter_chains | while read -r family table chain hook; do
	case "$family $table $chain" in
	# slipway opens firewalld through its own files.
	'ip slipway '* | 'ip kube-proxy '* | 'inet firewalld '*) continue ;;
	# A chain that iptables can read is its own, and a rule from nft would make it unreadable.
	'ip '*' INPUT' | 'ip '*' FORWARD') if iptables-nft --wait -t "$table" -S "$chain" >/dev/null 2>&1; then continue; fi ;;
	esac
	allow_in_nft "$family" "$table" "$chain" "$hook"
done
