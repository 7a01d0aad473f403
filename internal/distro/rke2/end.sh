# With "unit", ends the kubelet and containerd that RKE2 has started. With "pods", ends the named components, whose
# static pods outlive it, and waits for them. No workload is touched.
set -u
signal() {
	found=1
	for process in $(grep -lsxF -- "$(printf %.15s "$2")" /proc/[0-9]*/comm); do
		process=${process%/comm}
		grep -qsaE -- "$4" "$process/$3" && kill "-$1" "${process#/proc/}" 2>/dev/null && found=0
	done
	return $found
}
if [ "$1" = unit ]; then
	for name in kubelet containerd; do signal TERM $name cgroup '/rke2-(server|agent)\.service' || :; done
	exit 0
fi
shift
for name; do
	ours=/var/lib/rancher/rke2/
	signal TERM "$name" cmdline $ours || continue
	deadline=$(($(date +%s) + 60))
	while signal 0 "$name" cmdline $ours; do
		[ "$(date +%s)" -lt $deadline ] || signal KILL "$name" cmdline $ours || :
		[ "$(date +%s)" -lt $((deadline + 30)) ] || { echo "$name does not end" >&2 && exit 1; }
		sleep 0.2
	done
done
