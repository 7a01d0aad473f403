# shellcheck shell=sh
# Lets the cluster's packets through each of the host's own chains that drops by default, as Docker's FORWARD does.
# An accept in slipway's own table would not help, since a packet must pass every chain on its hook.
# The jump goes last, so a rule of the host's that drops a packet by name still does.
# The file $1 has lines of HOOK FIELD RANGE, such as "forward saddr 10.244.0.0/16".
set -eu
admitted=$1

# ranges HOOK prints that hook's lines, without the hook.
ranges() { sed -n "s/^$1 //p" "$admitted"; }

# admit_in_iptables HOOK CHAIN
admit_in_iptables() {
	rules=$(iptables --wait -S "$2" 2>/dev/null) || return 0
	# The first line is the policy, so the last rule's number is one less than the count.
	if printf '%s\n' "$rules" | tail -n 1 | grep -Eq "^-A $2 -j (DROP|REJECT)( |\$)"; then
		jump="-I $2 $(($(printf '%s\n' "$rules" | wc -l) - 1))"
	elif printf '%s\n' "$rules" | grep -qx -- "-P $2 DROP"; then
		jump="-A $2"
	else
		return 0
	fi
	wanted=$(ranges "$1" | sed -E "s/^([sd])addr ([^/]*)\$/\1addr \2\/32/; s/^([sd])addr (.*)/-A SLIPWAY-$2 -\1 \2 -j ACCEPT/")
	if [ "$(iptables --wait -S "SLIPWAY-$2" 2>/dev/null | sed 1d)" != "$wanted" ]; then
		printf '*filter\n:SLIPWAY-%s - [0:0]\n%s\nCOMMIT\n' "$2" "$wanted" | iptables-restore --wait --noflush
	fi
	# shellcheck disable=SC2086 # the jump is several words
	printf '%s\n' "$rules" | grep -qx -- "-A $2 -j SLIPWAY-$2" || iptables --wait $jump -j "SLIPWAY-$2"
}

# closed_chains FAMILY TABLE prints HOOK CHAIN HANDLE for each chain that drops by default.
# HANDLE is that of the last rule where this does the dropping, and "policy" otherwise.
# iptables' own chains, which have capitals, must not be given rules by nft.
closed_chains() {
	nft --handle --stateless list table "$1" "$2" 2>/dev/null | awk '
		$1 == "chain" { chain = $2; hook = ""; drops = ""; last = ""; next }
		$1 == "type" && $2 == "filter" { hook = $4; if (/policy drop/) drops = "policy"; next }
		$1 != "}" { last = $0; next }
		last ~ /^[ \t]*(counter )?(log( prefix "[^"]*")?( (level|flags|group) [a-z0-9]+)* )?(counter )?(drop|reject)( |$)/ {
			drops = last; sub(/.* /, "", drops)
		}
		drops != "" && (hook == "input" || hook == "forward") && !(table == "ip filter" && chain == toupper(hook)) { print hook, chain, drops }
		{ hook = "" }' table="$1 $2"
}

# admit_in_nft FAMILY TABLE HOOK CHAIN HANDLE
admit_in_nft() {
	table="$1 $2" own=slipway_$3
	{
		echo "add chain $table $own"
		echo "flush chain $table $own"
		ranges "$3" | sed "s/.*/add rule $table $own ip & accept/"
		if nft list chain "$1" "$2" "$4" | grep -q "jump $own"; then
			:
		elif [ "$5" = policy ]; then
			echo "add rule $table $4 jump $own"
		else
			echo "insert rule $table $4 position $5 jump $own"
		fi
	} | nft -f -
}

admit_in_iptables input INPUT
admit_in_iptables forward FORWARD
nft list tables 2>/dev/null | while read -r _ family name; do
	case $family:$name in
	# slipway opens firewalld through its own files.
	ip:slipway | ip:kube-proxy | ip:nat | ip:mangle | inet:firewalld) continue ;;
	ip:* | inet:*) ;;
	*) continue ;;
	esac
	closed_chains "$family" "$name" | while read -r hook chain handle; do
		admit_in_nft "$family" "$name" "$hook" "$chain" "$handle"
	done
done
