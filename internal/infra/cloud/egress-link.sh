# The first argument is the machine's address on its last link, which the cloud may have set already.
if [ -z "$(ip -4 -o address show to "${1%/*}")" ]; then
	for link in /sys/class/net/eth?; do :; done
	ip link set "${link##*/}" up
	ip address add "$1" dev "${link##*/}"
fi
# Asked through the bastion, the metadata service would answer for the bastion.
way=$(ip -4 route show default | head -n 1 | cut -d ' ' -f 2-5)
[ -z "$way" ] || [ -n "$(ip -4 route show 169.254.169.254)" ] || ip route add 169.254.169.254 $way || :
shift
