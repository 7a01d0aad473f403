echo "name $(uname -n)"
echo "id $(cat /etc/machine-id 2>/dev/null)"
echo "stack $(cat /proc/sys/kernel/random/boot_id) $(readlink /proc/self/ns/net)"
echo "connection ${SSH_CONNECTION-}"
if command -v ip >/dev/null; then
	ip -o -4 address show scope global | while read -r _ rest; do echo "address $rest"; done
else
	echo no-ip
fi
