# Masquerades what pods send out of the cluster. Arguments: the rules for nft, and the pods' range.
nft -f "$1" && exit
# Before 1.1.2, nft crashes on any set that a newer one, in some pod, has made. iptables reads only its own tables.
iptables-restore --wait --noflush <<END
*nat
:SLIPWAY-EGRESS - [0:0]
-A SLIPWAY-EGRESS -s $2 ! -d $2 -j MASQUERADE
COMMIT
END
iptables --wait -t nat -C POSTROUTING -j SLIPWAY-EGRESS 2>/dev/null || iptables --wait -t nat -A POSTROUTING -j SLIPWAY-EGRESS
