# What a cloud's server does before entry.sh. After that script's arguments come its private network and, where all
# of that lies behind a router, the router's address.
network=$4 router=$5 keyless=1
ln -sf /dev/null /etc/systemd/system/sshd-keygen.service
# Podman's mounts would refuse a rename, and undo an edit at the next boot.
for file in /etc/hostname /etc/hosts /etc/resolv.conf; do
	text=$(cat "$file")
	umount "$file"
	[ -e /etc/sudoers.d/login ] || printf '%s\n' "$text" >"$file"
done
if [ -n "$router" ]; then
	ip route replace "$router" dev eth1
	ip route replace "$network" via "$router" dev eth1
fi
