# Takes the cluster $1 off the host, by the host's own records. Those go last, so a killed run can be repeated.
[ -e "$marker" ] || exit 0
lock
[ "$(cat "$marker" 2>/dev/null)" = "$1" ] || exit 0

recorded() {
	for service; do [ ! -e "$records/$service.paths" ] || return 0; done
	return 1
}

remove_packages() {
	# Each round frees what the last one's packages needed. One that something else needs stays.
	progress=1
	while [ -n "$progress" ]; do
		progress=''
		for package in $(listed package "$added" | sort -u); do
			if has apt-get; then
				dpkg-query -s "$package" >/dev/null 2>&1 && dpkg --no-act --purge "$package" >/dev/null 2>&1 || continue
				DEBIAN_FRONTEND=noninteractive dpkg --purge "$package" >&2
			else
				rpm -e --test "$package" >/dev/null 2>&1 || continue
				rpm -e "$package" >&2
			fi
			progress=1
		done
	done
}

# A distribution with a runtime of its own has a remove_pods of its own.
# It is kept with the records, since a repeat needs it after the files have been given back.
[ ! -e /etc/slipway/remove-pods.sh ] || cp /etc/slipway/remove-pods.sh "$records/remove-pods.sh"
[ ! -e "$records/remove-pods.sh" ] || . "$records/remove-pods.sh"

paths=$(written | sort -u)
# A unit of the host's that one of the pool's files replaced is still the host's to run.
units=$(for unit in $(units_in "$paths"); do
	path=/etc/systemd/system/$unit
	{ exists "$kept$path" && grep -qsxF -- "$path" "$records/files.paths"; } || echo "$unit"
done)
pods=''
if recorded host network containerd kubelet join || was_found joined by itself; then pods=1; fi

# A reboot half way must start nothing again.
for unit in $units; do rm -f -- "$wants/$unit"; done
[ -z "$pods" ] || stop kubelet.service
# An API server that has lost etcd takes long to stop, so etcd goes after it.
for unit in $units; do
	case $unit in containerd.service | etcd.service) ;; *) stop "$unit" ;; esac
done
for unit in $units; do [ "$unit" != etcd.service ] || stop "$unit"; done
if [ -n "$pods" ]; then
	remove_pods
	# A volume may be served over the pod network.
	sweep /var/lib/kubelet
	remove_network
fi
if recorded etcd; then
	for data in /var/lib/etcd/member /var/lib/etcd/member.[0-9]*T*Z /var/lib/etcd/slipway-restore; do erase "$data"; done
	was_found path /var/lib/etcd || rmdir /var/lib/etcd 2>/dev/null || :
	# A move to new addresses that was cut short has left what redirect.sh makes.
	if has nft && nft delete table ip slipway_redirect 2>/dev/null; then ip route flush proto 213; fi
fi
close_ufw "$paths"
if grep -qs '^ExecStartPre=swapoff' $(printf '/etc/systemd/system/%s ' none $units); then swapon -a || :; fi

printf '%s\n' "$paths" | while IFS= read -r path; do [ -z "$path" ] || give_back "$path"; done
for unit in $units; do give_back "$wants/$unit"; done
listed staged "$added" | sort -u | while IFS= read -r path; do rm -f -- "$path"; done
if [ -n "$pods" ]; then
	sweep $cluster_folders $pod_folders
	recorded network || sweep $network_folders
	# With this file the kubelet lets itself delay a shutdown.
	was_found path "$logind_folder/99-kubelet.conf" || rm -f "$logind_folder/99-kubelet.conf"
	# A static pod's manifest has its service's name, and is in no list when a command wrote it.
	for record in "$records"/*.paths; do
		manifest=/etc/kubernetes/manifests/$(basename "$record" .paths).yaml
		was_found path "$manifest" || rm -f -- "$manifest"
	done
fi
listed folder "$added" | sort -ru | while IFS= read -r folder; do rmdir -- "$folder" 2>/dev/null || :; done
for folder in $shared_folders; do was_found path "$folder" || rmdir "$folder" 2>/dev/null || :; done
rm -f /etc/slipway/etcd-data /etc/slipway/etcd-data.new
rmdir /etc/slipway 2>/dev/null || :
remove_packages

reload_readers "$paths"
if was_found selinux enforcing; then setenforce 1; fi
for unit in $(listed active "$found"); do
	# Only a unit that slipway got as far as displacing is disturbed.
	case $paths in *"/etc/systemd/system/$unit"*) ;; *) continue ;; esac
	systemctl cat -- "$unit" >/dev/null 2>&1 || continue
	timeout 120 systemctl restart -- "$unit" || die "the host's own $unit does not start again; see journalctl -u $unit"
done

# Without the records, a repeat touches nothing that has been given back.
sync
[ ! -d "$records" ] || mv -T "$records" "$home/services.old"
for entry in "$home"/*; do [ "$entry" = "$marker" ] || erase "$entry"; done
rm -f "$marker"
rmdir "$home" 2>/dev/null || :
