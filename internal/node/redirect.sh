# shellcheck shell=sh
# Has the machine's own TCP connections to some addresses go to others, until this runs again or the machine restarts.
# Arguments: the address that they are to come from, and then pairs of FROM and TO, each as ADDRESS:PORT.
source=$1
shift
table=slipway_redirect
# This number marks the routes as this script's. No routing daemon is known to use it.
protocol=213

ip route flush proto $protocol
if [ $# = 0 ]; then
	! has nft || printf 'table ip %s\ndelete table ip %s\n' $table $table | nft -f -
	exit
fi

outgoing='' sources=''
while [ $# -gt 0 ]; do
	from=$1 to=$2
	shift 2
	# A packet needs some route before a rule can redirect it.
	ip route get "${from%:*}" >/dev/null 2>&1 || ip route replace "${from%:*}" dev lo src "$source" proto $protocol
	outgoing="$outgoing ip daddr ${from%:*} tcp dport ${from#*:} dnat to $to;"
	# That route also chose the packet's source, perhaps on another network.
	sources="$sources ct status dnat ip daddr ${to%:*} tcp dport ${to#*:} snat to $source;"
done
nft -f - <<RULES
table ip $table
delete table ip $table
table ip $table {
	chain output { type nat hook output priority -110; $outgoing }
	chain postrouting { type nat hook postrouting priority 90; $sources }
}
RULES
