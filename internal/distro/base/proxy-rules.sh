# shellcheck shell=sh
# With "look" or no argument, prints a line if kube-proxy's rules have gone. With "repair", has kube-proxy write them again.
# By itself it notices only when a Service changes, or after an hour.
set -eu
mode=${1:-look}
# shellcheck source=internal/distro/base/proxy-tools.sh
. "${0%/*}/proxy-tools.sh"
proxy_process=$(proxy_pid) || exit 0
proxy_mode=$(tr '\0' '\n' <"/proc/$proxy_process/cmdline" | sed -n 's/^--proxy-mode=//p')

# lacks_rules is false where the rules cannot be read, since a restart would not change that.
lacks_rules() {
	case $proxy_mode in
	nftables)
		if chain=$(as_proxy nft --terse list chain ip kube-proxy nat-prerouting 2>&1); then
			[ "${chain#*jump services}" = "$chain" ]
		else
			echo "$chain" | grep -q '^Error: No such file'
		fi
		;;
	iptables) lacks_jump nat PREROUTING KUBE-SERVICES || lacks_jump filter FORWARD KUBE-FORWARD ;;
	*) return 1 ;;
	esac
}

lacks_jump() {
	chain=$(as_proxy iptables --wait -t "$1" -S "$2" 2>/dev/null) || return 1
	! echo "$chain" | grep -q -- "-j $3\$"
}

# has_written_rules asks kube-proxy. One that is still starting, or waiting for the API, has none to lose.
has_written_rules() {
	if command -v curl >/dev/null; then
		curl --silent --noproxy '*' --max-time 3 http://127.0.0.1:10256/livez
	else
		timeout 3 bash -c 'exec 3<>/dev/tcp/127.0.0.1/10256 && printf "GET /livez HTTP/1.0\r\n\r\n" >&3 && cat <&3' 2>/dev/null
	fi | grep -Eq '"lastUpdated": ?"[1-9]'
}

# restart_proxy ends kube-proxy, so that systemd or the kubelet starts it again.
restart_proxy() {
	# It would take the chains that a flush has emptied to be right.
	[ "$proxy_mode" != nftables ] || as_proxy nft delete table ip kube-proxy 2>/dev/null || :
	# The kubelet holds back a container that has exited before, for up to five minutes, but not one that is gone.
	containers=$(PATH=$PATH:/opt/bin crictl ps --all --quiet --name '^kube-proxy$' --label io.kubernetes.pod.namespace=kube-system 2>/dev/null) || :
	# shellcheck disable=SC2086 # there may be several IDs
	[ -z "$containers" ] || PATH=$PATH:/opt/bin crictl rm --force $containers >/dev/null || :
	kill "$proxy_process" 2>/dev/null || :
}

# await_successor gives the next kube-proxy 20 seconds to write its rules, so that the repair is not reported before it is done.
await_successor() {
	for _ in $(seq 40); do
		if successor=$(proxy_pid) && [ "$successor" != "$proxy_process" ] && has_written_rules; then return; fi
		sleep 0.5
	done
}

lacks_rules || exit 0
has_written_rules || exit 0
# It may have written its first rules just now, or so far only those for IPv6.
sleep 1
lacks_rules || exit 0
if [ "$mode" = look ]; then
	echo "kube-proxy's rules are gone, so Services and DNS do not work there"
else
	echo "restarting kube-proxy, to have it write its rules again"
	restart_proxy
	await_successor
fi
