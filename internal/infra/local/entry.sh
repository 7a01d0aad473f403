# A machine's first process. Argument: the login key.
login=$1
key=/etc/ssh/ssh_host_ed25519_key
if [ ! -e "$key.pub" ]; then
	# These units would change the kernel that the machine shares with its host, or only cost time.
	for unit in systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-sysctl.service \
		systemd-modules-load.service systemd-udevd.service getty.target timers.target haproxy.service \
		ldconfig.service systemd-journal-catalog-update.service systemd-hwdb-update.service systemd-logind.service \
		modprobe@.service e2scrub_reap.service sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount; do
		ln -sf /dev/null "/etc/systemd/system/$unit"
	done
	mkdir -p -m 700 /root/.ssh
	printf '%s\n' "$login" >/root/.ssh/authorized_keys
	echo "HostKey $key" >/etc/ssh/sshd_config.d/slipway.conf
	rm -f "$key"
	ssh-keygen -q -t ed25519 -N '' -C '' -f "$key"
fi
export container="${container:-docker}"
[ -e /sys/fs/cgroup/cgroup.controllers ] || exec /sbin/init SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
exec /sbin/init
