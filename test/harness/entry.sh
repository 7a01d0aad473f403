# A test host's first process. Arguments: its gateway, its user and that user's public key. The first two may be empty.
gateway=$1 user=$2 login=$3
key=/etc/ssh/ssh_host_ed25519_key
if [ ! -e /etc/sudoers.d/login ]; then
	# These units would change the kernel that the host shares with this computer, or only cost time.
	for unit in systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-sysctl.service \
		systemd-modules-load.service systemd-udevd.service systemd-udev-trigger.service getty.target timers.target \
		ldconfig.service systemd-journal-catalog-update.service systemd-hwdb-update.service systemd-logind.service \
		modprobe@.service e2scrub_reap.service sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount \
		systemd-pstore.service systemd-networkd.service systemd-networkd.socket systemd-networkd-wait-online.service; do
		ln -sf /dev/null "/etc/systemd/system/$unit"
	done
	# cloud-init asks no metadata service, and has none of the modules that touch disks, swap or the clock.
	cat >/etc/cloud/cloud.cfg.d/99-container.cfg <<-END
		datasource_list: [NoCloud]
		network: {config: disabled}
		cloud_init_modules: [bootcmd, write_files, set_hostname, update_hostname, update_etc_hosts, ca_certs, users_groups, ssh]
		cloud_config_modules: [set_passwords, runcmd]
		cloud_final_modules: [write_files_deferred, scripts_per_once, scripts_per_boot, scripts_per_instance, scripts_user, final_message]
	END
	[ -e /var/lib/cloud/seed/nocloud/user-data ] || : >/etc/cloud/cloud-init.disabled
	[ -n "${keyless-}" ] || ssh-keygen -q -t ed25519 -N '' -C '' -f "$key"
	: >/etc/sudoers.d/login
	chmod 440 /etc/sudoers.d/login
	if [ -n "$user" ]; then
		useradd --create-home --shell /bin/bash "$user"
		install -d -m 700 -o "$user" "/home/$user/.ssh"
		printf '%s\n' "$login" >"/home/$user/.ssh/authorized_keys"
		printf '%s ALL=(ALL) NOPASSWD: ALL\n' "$user" >/etc/sudoers.d/login
	fi
fi
# A host that has moved to another network has another gateway.
[ ! -e /etc/gateway ] || gateway=$(cat /etc/gateway)
[ -z "$gateway" ] || ip route replace default via "$gateway"
[ -e /sys/fs/cgroup/cgroup.controllers ] || exec /sbin/init SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
exec /sbin/init
