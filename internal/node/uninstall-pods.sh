# shares_runtime succeeds where containerd's data is not slipway's alone.
shares_runtime() {
	for folder in /usr/local/lib /usr/lib /lib; do [ ! -e "$folder/systemd/system/containerd.service" ] || return 0; done
	had_runtime_data
}

# had_runtime_data takes a root of the host's choosing to hold the host's data, so that it is never swept.
had_runtime_data() { grep -qs '^path /var/lib/containerd/io\.containerd' "$found" || [ "$(runtime_root)" != /var/lib/containerd ]; }

runtime_root() {
	root=$(for file in /etc/containerd/config.toml /etc/containerd/conf.d/*.toml; do
		[ ! -f "$file" ] || sed -n "/^ *\[/q; s/^root *= *[\"']\(\/[^\"']*\).*/\1/p" "$file"
	done | tail -n 1)
	printf '%s\n' "${root:-/var/lib/containerd}"
}

# runtime_is_unused succeeds where the host's own containerd had never run, and nothing but Kubernetes has used slipway's.
runtime_is_unused() {
	! had_runtime_data && ! was_found active containerd.service && namespaces=$(ctr namespaces list --quiet 2>/dev/null) && [ -z "$namespaces" ]
}

k8s() { ctr --timeout 60s -n k8s.io "$@"; }
# forget removes all of a kind. Failures show when the namespace will not go.
forget() {
	kind=$1 && shift
	for id in $(k8s "$kind" list --quiet); do k8s "$kind" "$@" "$id" || :; done >/dev/null 2>&1
}

kill_pods() {
	systemctl kill --signal=KILL kubepods.slice 2>/dev/null || :
	systemctl stop kubepods.slice 2>/dev/null || :
}

kill_shims() {
	for process in $(grep -lsx 'containerd-shim' /proc/[0-9]*/comm || :); do
		process=${process%/comm}
		case $(tr '\0' ' ' 2>/dev/null <"$process/cmdline" || :) in
		*' -namespace k8s.io '*) kill -KILL "${process#/proc/}" 2>/dev/null || : ;;
		esac
	done
}

# remove_namespace takes Kubernetes out of a containerd that keeps its other data.
remove_namespace() {
	has ctr || return 0
	systemctl daemon-reload
	timeout 90 systemctl start containerd.service || die "containerd does not start, so the pods' images cannot be removed from it"
	deadline=$(($(date +%s) + 120))
	while ctr namespaces list --quiet | grep -qx k8s.io; do
		forget tasks delete --force
		kill_shims
		unmount /run/containerd/io.containerd.runtime.v2.task/k8s.io
		forget containers delete
		for id in $(k8s sandboxes list 2>/dev/null | sed '1d; s/ .*//'); do k8s sandboxes remove --force "$id" >/dev/null 2>&1 || :; done
		forget leases delete
		forget images delete
		# This returns once the content and snapshots that nothing holds any more are gone.
		k8s leases create --id slipway-uninstall >/dev/null 2>&1 || :
		k8s leases delete --sync slipway-uninstall >/dev/null 2>&1 || :
		complaint=$(ctr namespaces remove k8s.io 2>&1) || [ "$(date +%s)" -lt "$deadline" ] || die "containerd keeps the namespace k8s.io: $complaint"
	done
}

remove_pods() {
	kill_pods
	shared=''
	if shares_runtime; then
		remove_namespace
		runtime_is_unused || shared=1
	fi
	if [ -n "$shared" ]; then
		# Docker may depend on it, so one that ran before is only restarted, at the end.
		was_found active containerd.service || stop containerd.service
		kill_shims
		for state in io.containerd.runtime.v2.task/k8s.io runc/k8s.io io.containerd.grpc.v1.cri/sandboxes io.containerd.grpc.v1.cri/containers; do
			erase "/run/containerd/$state"
			erase "$(runtime_root)/$state"
		done
		# slipway's containerd makes these, and the host's own may keep them elsewhere.
		for folder in /opt/containerd/bin /opt/containerd/lib /opt/containerd; do was_found path $folder || rmdir $folder 2>/dev/null || :; done
	else
		stop containerd.service
		kill_shims
		sweep /run/containerd /var/lib/containerd /opt/containerd
	fi
	remove_pod_mounts
}

remove_pod_mounts() {
	for namespace in /run/netns/cni-*; do was_found path "$namespace" || erase "$namespace"; done
	# The private copies of kernel settings that a host gets if it is a container.
	sed -n 's|^[^ ]* [^ ]* [^ ]* [^ ]*/slipway/[^ ]* \(/proc/sys/[^ ]*\) .*|\1|p' /proc/self/mountinfo | while read -r setting; do
		umount -- "$setting"
	done
}
