echo "arch $(uname -m)"
echo "kernel $(uname -r)"
if systemd-detect-virt --container --quiet; then echo container; fi
[ -e /sys/fs/cgroup/cgroup.controllers ] || echo cgroup-v1
if grep -qs '^nameserver 127\.0\.0\.53' /etc/resolv.conf; then echo resolved; fi
if command -v zstd >/dev/null; then echo zstd; fi
echo "links $(ip -json address show)"
echo "routes $(ip -json -4 route show)"
