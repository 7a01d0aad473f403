# Notes what the host has, and marks it as the cluster's. The remaining arguments are the units that slipway takes over.
uid=$1 joined=$2
shift 2
mkdir -p "$home"
lock
if [ -e "$marker" ]; then
	[ "$(cat "$marker")" = "$uid" ] || { echo "another slipway cluster has claimed this host since the plan was made" >&2 && exit 75; }
	exit 0
fi

take_stock() {
	# What a host got by joining this cluster goes when the cluster does.
	[ "$joined" = false ] || cluster_folders='' runtime_folders='' shared_folders=$network_folders
	for folder in $cluster_folders $pod_folders $shared_folders $runtime_folders /var/lib/etcd /run/netns /opt/libexec; do
		[ ! -d "$folder" ] || find "$folder/" -maxdepth 1 | sed 's|/$||; s/^/path /'
	done
	for unit; do
		if systemctl is-active --quiet -- "$unit"; then echo "active $unit"; fi
	done
	if grep -qs 1 /sys/fs/selinux/enforce; then echo "selinux enforcing"; fi
	echo "forwarding $(cat /proc/sys/net/ipv4/ip_forward)"
	[ "$joined" = false ] || { echo "joined by itself" && return; }
	for link in /sys/class/net/*; do echo "link ${link##*/}"; done
	if has nft; then nft list tables 2>/dev/null || :; fi
	for firewall in $firewalls; do
		saved_rules "$firewall" | sed -n "s/^:\([^ ]*\) - .*/chain $firewall \1/p"
	done
}
# A host that only lost its marker keeps its first notes.
if [ ! -e "$found" ] || [ ! -d "$records" ]; then
	take_stock "$@" >"$found.new"
	sync "$found.new"
	mv -f "$found.new" "$found"
fi
echo "$uid" >"$marker.new"
sync "$marker.new"
mv -f "$marker.new" "$marker"
