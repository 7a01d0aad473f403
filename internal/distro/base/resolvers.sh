# shellcheck shell=sh
# Writes the host's DNS servers to the file that pods get. Pods have no IPv6, and the kubelet takes only the first three,
# so IPv6 servers are left out unless there is no other.
set -eu
source=/etc/resolv.conf
if grep -qs '^nameserver 127\.0\.0\.53' $source; then source=/run/systemd/resolve/resolv.conf; fi
[ -e $source ] || source=/dev/null
mkdir -p /run/slipway
awk '$1 == "nameserver" && $2 ~ /:/ { ipv6 = ipv6 $0 "\n"; next }
	$1 == "nameserver" { has_ipv4 = 1 }
	{ print }
	END { if (!has_ipv4) printf "%s", ipv6 }' $source >"/run/slipway/resolv.$$"
mv "/run/slipway/resolv.$$" /run/slipway/resolv.conf
