# Joins this machine to its cluster as a worker. The remaining arguments are the units to start.
set -eu
pool=$1 expires=$2 servers=$3 peer=$4
shift 4
cd /var/lib/slipway/join
die() { echo "slipway: cannot join: $*" >&2 && exit 1; }
api() { curl --silent --show-error --noproxy '*' --max-time 10 --cacert /etc/kubernetes/pki/ca.crt --output reply "$@"; }
within() {
	end=$(($(date +%s) + $1)) && shift
	until "$@"; do
		[ "$(date +%s)" -lt "$end" ] || return 1
		sleep 1
	done
}
for tool in curl ip tar; do command -v $tool >/dev/null || die "this image has no $tool"; done
name=$(uname -n | tr A-Z a-z)
case $name in '' | localhost* | *[!a-z0-9.-]*) die "the host name '$name' cannot be a node's; set another" ;; esac

# Asking for its own Node proves the CA, the token and the name before anything is installed.
ask() {
	for server in $servers; do
		answer=$(api --header @token --write-out '%{http_code}' "https://$server/api/v1/nodes/$name") || continue
		case $answer in 5* | 429*) ;; *) return 0 ;; esac
	done
	return 1
}
within 600 ask || die "no API server with this cluster's CA answers at $servers"
[ -e $identity ] || case $answer in
404) ;;
401) die "the join token was refused; it expires at $expires. Make new user data with slipway userdata" ;;
200) die "the cluster already has a node called $name; delete that Node, or set another host name" ;;
*) die "the API answered $answer; run slipway apply, then make new user data" ;;
esac

export http_proxy="${HTTP_PROXY-}"
while read -r digest source path; do
	if [ "$digest" = from ]; then
		url=$source
		rm -rf work && mkdir work
		curl --fail --silent --show-error --location --retry 5 --retry-connrefused --speed-limit 1000 --output work/- "$url" || die "downloading $url failed"
		[ "$path" != archive ] || tar --no-same-owner -xzf work/- -C work
		continue
	fi
	[ "$(sha256sum <"work/$source")" = "$digest  -" ] || die "$path from $url is not the build that this cluster runs; check artifacts.mirror"
	chmod 755 "work/$source"
	mkdir -p "${path%/*}"
	mv -fT "work/$source" "$path"
done <programs

if systemd-detect-virt --quiet --container; then tar -xzf container.tar.gz -C /; fi
# The API may be behind a public address, so the node's own is the one that leads to a control plane.
address=$(ip -4 route get "$peer" | sed -n 's/.* src \([^ ]*\).*/\1/p')
[ -n "$address" ] || die "there is no route to the control plane at $peer"
read -r _ _ token <token
enrol
chmod 700 /var/lib/slipway/services
sync
systemctl daemon-reload
systemctl enable --quiet "$@"
systemctl restart --no-block "$@"

publish() {
	[ -e $identity ] && key=$(cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub) || return 1
	api --fail --cert $identity --key $identity_key --request PATCH --header 'Content-Type: application/merge-patch+json' \
		--data "{\"metadata\": {\"annotations\": {\"slipway/pool\": \"$pool\", \"slipway/host-key\": \"$key\"}}}" \
		"https://$server/api/v1/nodes/$name" 2>/dev/null
}
within 900 publish || die "the kubelet has not registered, or sshd has no Ed25519 host key; see the journals of $*"
# Only a token for one machine may delete itself.
api --header @token --request DELETE "https://$server/api/v1/namespaces/kube-system/secrets/bootstrap-token-${token%.*}" || :
rm -rf token bootstrap.conf reply work
echo "slipway: joined as $name"
