# Goes before entry.sh on an isolated machine, which does not boot if this fails. Argument: the network's gateway.
# Nothing may start a connection to or through the gateway, nor ask Docker's resolver, which would ask further.
nft -f - <<RULES
table inet isolated {
	chain leaving {
		type filter hook postrouting priority filter
		ct direction reply accept
		rt ip nexthop $1 drop
		ip daddr 127.0.0.11 drop
		oifname "eth0" meta nfproto ipv6 drop
	}
}
RULES
# Without a default route the node itself could reach no Service.
ip route replace default via "$1"
# With this resolver, outside names fail at once.
ip route replace unreachable 192.0.2.1
echo 'nameserver 192.0.2.1' >/etc/resolv.conf
shift
