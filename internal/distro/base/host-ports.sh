# shellcheck shell=sh
# With "look", prints a line if a pod's host ports have lost their rules. With "repair", puts them back.
# The portmap plugin writes those rules only when a pod starts. containerd keeps what it was asked then, so it can be asked again.
set -eu
mode=$1
requests=/var/lib/cni/results
leases=/run/cni/addresses/slipway

# sandboxes_without_rules prints the ID of each running pod that has host ports and no rules for them.
sandboxes_without_rules() {
	files=$(grep -lsF '"portMappings":[{' $requests/slipway-*-eth0) || return 0
	rules=$(iptables --wait -t nat -S PREROUTING) || return 0
	case $rules in
	*CNI-HOSTPORT-DNAT*) rules=$(iptables --wait -t nat -S CNI-HOSTPORT-DNAT) ;;
	esac
	for file in $files; do
		id=${file##*/slipway-} && id=${id%-eth0}
		case $rules in
		*"$id"*) ;;
		# Requests outlast a reboot, and leases do not.
		*) if grep -rqsF "$id" $leases; then echo "$id"; fi ;;
		esac
	done
}

# portmap COMMAND ID REQUEST gives the plugin a request of containerd's, under the keys that a plugin reads.
portmap() {
	namespace=$(printf '%s\n' "$3" | sed 's/.*"sandbox":"\([^"]*\)".*/\1/')
	printf '%s\n' "$3" | sed -e 's/^{/{"cniVersion":"1.0.0","name":"slipway","type":"portmap",/' \
		-e 's/"capabilityArgs":{/"runtimeConfig":{/' -e 's/"result":{/"prevResult":{/' |
		CNI_COMMAND=$1 CNI_CONTAINERID=$2 CNI_NETNS=$namespace CNI_IFNAME=eth0 CNI_PATH=/opt/cni/bin /opt/cni/bin/portmap >/dev/null
}

[ -n "$(sandboxes_without_rules)" ] || exit 0
# A pod that is being stopped loses its rules just before its lease.
sleep 1
for id in $(sandboxes_without_rules); do
	if [ "$mode" = look ]; then
		echo "the rules of pods' host ports are gone"
		exit
	fi
	request=$(cat "$requests/slipway-$id-eth0") || continue
	portmap ADD "$id" "$request"
	grep -rqsF "$id" $leases || portmap DEL "$id" "$request"
done
