# Kubernetes fills these folders by itself, so what they held is noted at the claim and the rest is removed later.
cluster_folders='/var/lib/kubelet /var/log/pods /var/log/containers'
pod_folders='/var/lib/cni /run/cni /run/kubernetes /run/slipway /usr/libexec/kubernetes /opt/libexec/kubernetes'
# Only a pod network other than the builtin one fills these.
network_folders='/etc/cni/net.d /opt/cni/bin'
logind_folder=/etc/systemd/logind.conf.d
# People keep files of their own in these, so they go only if they are empty.
shared_folders="/etc/kubernetes/manifests /etc/kubernetes/pki/etcd /etc/kubernetes/pki /etc/kubernetes /etc/cni/net.d /etc/cni
/opt/cni/bin /opt/cni /etc/containerd/conf.d /etc/containerd /opt/libexec $logind_folder"
runtime_folders='/var/lib/containerd /run/containerd /opt/containerd /etc/containerd'
firewalls='iptables-nft ip6tables-nft iptables-legacy ip6tables-legacy'

was_found() { grep -qsxF -- "$*" "$found"; }
# listed prints the names of kind $1 in the file $2.
listed() { [ ! -e "$2" ] || sed -n "s/^$1 //p" "$2"; }
# One run at a time: a script goes on for a while after its connection is lost.
lock() { exec 9<"$home" && { flock -w 300 9 || die "another run of slipway is still at work on this host"; }; }
# saved_rules prints nothing for a firewall that is not in use, since asking would load it.
saved_rules() {
	has "$1-save" || return 0
	case $1 in
	iptables-legacy) grep -qs . /proc/net/ip_tables_names || return 0 ;;
	ip6tables-legacy) grep -qs . /proc/net/ip6_tables_names || return 0 ;;
	esac
	"$1-save" 2>/dev/null || :
}

# mounts_in prints the mount points at and below $1, the deepest first, with the kernel's escapes as printf %b reads them.
mounts_in() {
	real=$(readlink -m -- "${1%/*}/")
	real=$(printf %s "${real%/}/${1##*/}" | sed 's/\\/\\134/g; s/ /\\040/g; s/\t/\\011/g')
	cut -d' ' -f5 /proc/self/mountinfo | while IFS= read -r point; do
		case $point in "$real" | "$real"/*) printf '%s\n' "$point" ;; esac
	done | sort -r | sed 's/\\/\\0/g'
}

# unmount frees everything at and below $1. Only the mount table tells: a bind mount has the device of its source.
unmount() {
	points=$(mounts_in "$1")
	[ -n "$points" ] || return 0
	# One that is hidden under another can go only after it, hence the rounds.
	while :; do
		complaints=$(printf '%s\n' "$points" | while IFS= read -r point; do
			timeout 60 umount -- "$(printf %b "$point")" 2>&1 || :
		done)
		left=$(mounts_in "$1")
		[ -n "$left" ] || return 0
		[ "$left" != "$points" ] || die "cannot unmount $(printf %b "${left%%"$newline"*}"), so nothing in $1 was deleted; free it, or reboot the host: $complaints"
		points=$left
	done
}

# erase deletes $1 and all in it, but nothing that is mounted there.
erase() {
	exists "$1" || return 0
	unmount "$1"
	rm -rf --one-file-system -- "$1"
}

# sweep erases what has appeared in each folder since the claim. A folder that is itself a mount point stays mounted.
sweep() {
	for swept; do
		[ -d "$swept" ] || continue
		for entry in "$swept"/* "$swept"/.[!.]* "$swept"/..?*; do
			! exists "$entry" || [ "${entry##*/}" = lost+found ] || was_found path "$entry" || swept_apart "$entry" || erase "$entry"
		done
		was_found path "$swept" || rmdir -- "$swept" 2>/dev/null || :
	done
}

# A folder that has a sweep of its own may be a mount point, or hold something that stays.
swept_apart() {
	for known in $cluster_folders $pod_folders; do [ "$known" != "$1" ] || return 0; done
	return 1
}
