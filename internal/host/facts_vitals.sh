# The arguments are folders, which need not exist yet.
has() { command -v "$1" >/dev/null; }
systemctl --version 2>/dev/null | sed -n '1s/^systemd \([0-9]*\).*/systemd \1/p'
sed -n 's/^MemTotal: *\([0-9]*\).*/memory \1/p' /proc/meminfo
sed 's/^/inotify /' /proc/sys/fs/inotify/max_user_instances 2>/dev/null || :
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	printf 'controller %s\n' $(cat /sys/fs/cgroup/cgroup.controllers)
else
	sed -n 's/^\([a-z_]*\)\t[1-9].*\t1$/controller \1/p' /proc/cgroups || :
fi
sed '1d; s/[[:space:]].*//; s/^/swap /' /proc/swaps 2>/dev/null || :
sed -n 's/^nameserver[[:space:]]*\([0-9a-fA-F.:]*\).*/resolver \1/p' /etc/resolv.conf 2>/dev/null || :
if grep -qs 1 /sys/fs/selinux/enforce; then echo enforcing; fi
if has modprobe; then
	for module in overlay br_netfilter vxlan; do
		[ -e "/sys/module/$module" ] || modprobe -qn "$module" || echo "no-module $module"
	done
fi
for name in apt-get dnf; do ! has "$name" || echo installer; done
for unit in containerd docker etcd locksmithd; do
	if systemctl is-active --quiet "$unit.service" 2>/dev/null; then echo "active $unit.service"; fi
done
if systemctl is-enabled --quiet nm-cloud-setup.service 2>/dev/null; then echo "active nm-cloud-setup.service"; fi

# 0A is a TCP socket that listens, 07 a UDP socket with no peer.
cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | sed -n 's/^ *[0-9]*: [0-9A-F]*:\([0-9A-F]*\) [^ ]* 0A .*/port tcp \1/p'
cat /proc/net/udp /proc/net/udp6 2>/dev/null | sed -n 's/^ *[0-9]*: [0-9A-F]*:\([0-9A-F]*\) [^ ]* 07 .*/port udp \1/p'

for folder; do
	near=$folder
	while [ ! -e "$near/" ]; do near=${near%/*}; done
	options=$(findmnt -no OPTIONS -T "$near/" 2>/dev/null | tail -n 1)
	echo "disk $folder $(stat -L -c %d "$near/") $(stat -f -c '%S %a %b %T' "$near/") ${options:-unknown}"
done

for trace in /etc/kubernetes/kubelet.conf /etc/kubernetes/admin.conf /etc/kubernetes/pki/ca.crt /etc/kubernetes/manifests/*.yaml \
	/var/lib/kubelet/pki/kubelet-client-current.pem /var/lib/etcd/member /var/lib/rancher/*/agent /var/lib/rancher/*/server \
	/var/lib/k0s/pki /var/lib/k0s/kubelet /var/snap/microk8s/current; do
	[ ! -e "$trace" ] || echo "trace $trace"
done
for file in /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/cni/net.d/*.json; do
	[ ! -f "$file" ] || echo "cni-config $file"
done
for ca in /etc/kubernetes/pki/ca.crt /etc/kubernetes/pki/etcd/ca.crt; do
	[ ! -f "$ca" ] || echo "ca $(head -c 65536 "$ca" | base64 -w0)"
done
