# slipway's uninstall runs this. RKE2's own script would delete through mounts.
remove_pods() {
	kill_pods
	for process in $(grep -lsaF /run/k3s/containerd/ /proc/[0-9]*/cmdline || :); do
		process=${process%/cmdline}
		! grep -qsx containerd-shim "$process/comm" || kill -KILL "${process#/proc/}" 2>/dev/null || :
	done
	[ ! -e /etc/slipway/rke2/end.sh ] || sh /etc/slipway/rke2/end.sh pods kube-proxy kube-controller-manager kube-scheduler kube-apiserver etcd
	for made in /run/k3s /run/flannel /run/calico /run/cilium /var/lib/calico /etc/rancher/node /etc/rancher/rke2/rke2.yaml /etc/rancher/rke2/rke2-pss.yaml; do
		erase $made
	done
	sweep /var/lib/rancher/rke2
	remove_pod_mounts
}
