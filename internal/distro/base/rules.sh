# Loads the pod network's packet rules. Arguments: the rules for nft, the same for iptables, and the tunnel's port.
# Each tool replaces its rules in one step. The other's are emptied afterwards, since they may list other peers.
if nft -f "$1"; then
	for chain in SLIPWAY-FROM-PEERS SLIPWAY-TO-PEERS; do iptables --wait -t mangle -F "$chain" 2>/dev/null || :; done
	exit
fi

# Before 1.1.2, nft crashes on any set that a newer one, in some pod, has made. iptables reads only its own tables.
iptables-restore --wait --noflush <"$2"
ensure() {
	table=$1 place=$2 && shift 2
	iptables --wait -t "$table" -C "$@" 2>/dev/null || iptables --wait -t "$table" "$place" "$@"
}
ensure mangle --insert INPUT -p udp --dport "$3" -j SLIPWAY-FROM-PEERS
ensure mangle --insert FORWARD -p udp --dport "$3" -j SLIPWAY-TO-PEERS
ensure nat --append POSTROUTING -j SLIPWAY-EGRESS
# A flush reads no set, so it still works. It fails where there is no such table.
nft flush table ip slipway 2>/dev/null || :
