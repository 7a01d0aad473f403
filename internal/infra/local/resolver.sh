# shellcheck shell=sh
# Goes before entry.sh under Docker. Argument: the network's gateway.
# Docker's resolver follows this computer's DNS servers, but listens on loopback, where pods cannot reach it.
# So the machine and its pods ask the gateway's address, and the machine redirects that to the resolver.
resolver_port() { ss --no-header --listening --numeric "--$1" src 127.0.0.11 | sed -n '1s/.*127\.0\.0\.11:\([0-9]*\).*/\1/p'; }
udp=$(resolver_port udp) tcp=$(resolver_port tcp)
if [ -n "$udp" ] && [ -n "$tcp" ]; then
	nft -f - <<RULES
table ip resolver {
	chain redirect_queries {
		ip daddr $1 udp dport 53 dnat to 127.0.0.11:$udp
		ip daddr $1 tcp dport 53 dnat to 127.0.0.11:$tcp
	}
	chain from_pods {
		type nat hook prerouting priority -110
		jump redirect_queries
	}
	chain from_machine {
		type nat hook output priority -110
		jump redirect_queries
	}
	# route_localnet would let the neighbours reach everything else on loopback.
	chain guard_loopback {
		type filter hook prerouting priority -150
		iifname != "lo" ip daddr 127.0.0.0/8 drop
	}
}
RULES
	echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet
	resolvers=$(sed "s/^nameserver 127\.0\.0\.11\$/nameserver $1/" /etc/resolv.conf)
	printf '%s\n' "$resolvers" >/etc/resolv.conf
fi
shift
