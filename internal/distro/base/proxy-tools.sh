# shellcheck shell=sh
# Functions for the scripts that read kube-proxy's rules, or that run nft beside them.

# proxy_pid prints the process ID of the node's kube-proxy, and fails if none runs.
# Any pod may give a process that name. as_proxy runs its programs as root, so it must be privileged already.
proxy_pid() {
	sys_module_and_sys_admin=$((1 << 16 | 1 << 21))
	for pid in $(pgrep --ns $$ --nslist net,user --exact kube-proxy); do
		capabilities=$(sed -n 's/^CapEff:[[:space:]]*/0x/p' "/proc/$pid/status" 2>/dev/null) || continue
		if [ $((${capabilities:-0} & sys_module_and_sys_admin)) = $sys_module_and_sys_admin ]; then
			echo "$pid"
			return
		fi
	done
	return 1
}

# as_proxy PROGRAM ARGUMENT... runs kube-proxy's own copy of nft or iptables: its image's if it is a pod, and otherwise the host's.
as_proxy() {
	if proxy=$(proxy_pid); then chroot "/proc/$proxy/root" "$@"; else "$@"; fi
}

# any_nft runs the host's nft, and kube-proxy's if that crashes. Before 1.1.2, nft crashes on the sets of a newer one.
any_nft() {
	status=0
	# This passes on what nft prints, but not the shell's own line about the crash.
	{ (exec nft "$@" 2>&3) || status=$?; } 3>&2 2>/dev/null
	if [ $status -gt 128 ]; then as_proxy nft "$@"; else return $status; fi
}
