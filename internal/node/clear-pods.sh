# shellcheck shell=sh
# Removes static pods without the kubelet's help. Arguments: the folder of manifests, the node's name, and the pods' names.
folder=$1 node=$2
shift 2
for pod; do rm -f -- "$folder/$pod.yaml"; done
# A new kubelet has never heard of them, so it neither starts them again nor waits for them to end.
systemctl try-restart kubelet.service
systemctl is-active --quiet containerd.service || exit 0

# running prints the IDs of the pod's containers that run, and of its sandbox.
running() {
	label=labels.\"io.kubernetes.pod
	all=$(ctr -n k8s.io containers list --quiet "$label.namespace\"==kube-system,$label.name\"==\"$1-$node\"")
	[ -z "$all" ] || ctr -n k8s.io tasks list --quiet | grep -xF -- "$all" || :
}

for attempt in $(seq 120); do
	left=$(for pod; do running "$pod"; done)
	[ -n "$left" ] || exit 0
	# Each gets five seconds to stop by itself.
	signal=KILL
	[ "$attempt" != 1 ] || signal=TERM
	if [ "$attempt" = 1 ] || [ "$attempt" -gt 10 ]; then
		for id in $left; do ctr -n k8s.io tasks kill --signal $signal "$id" 2>/dev/null || :; done
	fi
	sleep 0.5
done
die "these containers do not stop: $left"
