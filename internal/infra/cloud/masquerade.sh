# Passes the traffic of a private range on to the internet. Argument: that range.
if ! command -v nft >/dev/null; then
	# The system's own update may hold the lists, and apt has no option to wait for those.
	tries=0
	until apt-get -o Acquire::Retries=3 update; do
		[ $((tries += 1)) -lt 30 ] || exit 1
		sleep 5
	done
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends nftables
fi
nft -f - <<END
table ip slipway-bastion
flush table ip slipway-bastion
table ip slipway-bastion {
	chain forward {
		type filter hook forward priority 0; policy drop;
		ct state established,related accept
		ip saddr $1 accept
	}
	chain egress {
		type nat hook postrouting priority 100;
		ip saddr $1 ip daddr != $1 masquerade
	}
}
END
sysctl -qw net.ipv4.ip_forward=1
