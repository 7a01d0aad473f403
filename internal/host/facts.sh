# Every plan runs this, so it starts few processes.
has() { command -v "$1" >/dev/null; }
system=$(uname -rm)
echo "arch ${system##* }"
echo "kernel ${system% *}"
echo "clock $(date +%s.%N)"
for release in /etc/os-release /usr/lib/os-release; do
	[ -r "$release" ] || continue
	(set +eu && . "$release" && echo "os $ID:$ID_LIKE")
	break
done
[ -d /run/systemd/system ] || echo no-systemd
if [ -s /run/systemd/container ] || systemd-detect-virt --container --quiet 2>/dev/null; then
	echo container
	# The kernels of Docker Desktop and WSL lack parts of nftables. These are the ones that kube-proxy's rules use.
	probe='table ip probe { chain probe { fib saddr type local counter; numgen random mod 2 == 0 counter; ct state invalid reject; }; }'
	# The check has a network namespace of its own, since an old nft crashes on the sets of a newer one.
	if has nft && ! unshare --net nft --check "$probe" 2>/dev/null; then echo partial-nftables; fi
else
	if grep -qs Y /sys/module/apparmor/parameters/enabled && ! has apparmor_parser; then echo "lacks apparmor_parser"; fi
	if [ ! -e /sys/module/br_netfilter ] && has modprobe && ! modprobe -qn br_netfilter; then echo "lacks br_netfilter"; fi
	for link in /sys/bus/pci/drivers/vmxnet3/*/net/*; do [ ! -e "$link" ] || echo "vmware-link ${link##*/}"; done
fi
if [ -e /var/lib/kubelet/config.yaml ]; then
	echo kubelet
	if grep -q '^systemReserved:' /var/lib/kubelet/config.yaml; then echo kubelet-reserves; fi
fi
[ -e /sys/fs/cgroup/cgroup.controllers ] || echo cgroup-v1
if grep -qs '^nameserver 127\.0\.0\.53' /etc/resolv.conf; then echo resolved; fi
if has zstd; then echo zstd; fi
[ -w /usr/local ] || echo read-only-local
if [ -e /var/lib/slipway/cluster ]; then
	read -r uid </var/lib/slipway/cluster || :
	echo "cluster ${uid:-unreadable}"
fi
if [ -r /etc/machine-id ] && read -r id </etc/machine-id; then echo "machine-id $id"; fi

for name in ip nft iptables conntrack modprobe sysctl update-ca-certificates; do
	has "$name" || echo "lacks $name"
done
if [ -e /sys/fs/selinux/enforce ] && has setenforce; then echo selinux; fi
if has firewall-cmd && { systemctl is-active --quiet firewalld || systemctl is-enabled --quiet firewalld; }; then
	echo firewalld
	grep -hs --exclude=slipway.xml '<source' /etc/firewalld/zones/*.xml | sed -n "s/.*address=[\"']\([^\"']*\).*/zoned \1/p"
fi
if has ufw && grep -qs '^ENABLED=yes' /etc/ufw/ufw.conf; then echo ufw; fi
if systemctl is-active --quiet nftables iptables netfilter-persistent 2>/dev/null; then echo own-rules; fi
if has NetworkManager; then echo network-manager; fi
[ ! -e /run/systemd/netif/state ] || echo networkd
for folder in /usr/local/lib/systemd/system /usr/lib/systemd/system /lib/systemd/system /run/systemd/system; do
	for unit in containerd.service etcd.service kubelet.service; do
		[ ! -e "$folder/$unit" ] || echo "unit $unit"
		for file in "$folder/$unit.d"/*.conf; do
			[ ! -e "$file" ] || echo "drop-in ${file#"$folder"/}"
		done
	done
done

if has ip; then
	echo "links $(ip -json address show)"
	echo "routes $(ip -json -4 route show)"
elif [ -r /proc/net/route ]; then
	for link in /sys/class/net/*/mtu; do
		name=${link%/mtu} && read -r mtu <"$link" && echo "raw-link ${name##*/} $mtu"
	done
	sed '1d; s/^/raw-route /' /proc/net/route
	grep -B1 '/32 host LOCAL' /proc/net/fib_trie | sed -n 's/.*|-- /raw-address /p'
fi
