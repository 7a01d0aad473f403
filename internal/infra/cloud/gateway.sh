# Arguments: the default gateway, and any name servers.
gateway=$1 tries=0
shift
until ip route replace default via "$gateway"; do
	[ $((tries += 1)) -lt 60 ] || exit 1
	sleep 1
done
[ $# != 0 ] || exit 0
if systemctl is-active --quiet systemd-resolved; then
	mkdir -p /run/systemd/resolved.conf.d
	printf '[Resolve]\nDNS=%s\n' "$*" >/run/systemd/resolved.conf.d/slipway.conf
	systemctl restart systemd-resolved
else
	printf 'nameserver %s\n' "$@" >/etc/resolv.conf
fi
