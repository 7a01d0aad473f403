# shellcheck shell=sh
# The functions with which a new virtual machine sets itself up, before any service starts. The harness adds the calls.

# write PATH CONTENT
write() {
	mkdir -p "${1%/*}"
	printf %s "$2" >"$1"
}

# share DEVICE FOLDER mounts a disk, now and at every boot.
share() {
	mkdir -p "$2"
	echo "$1 $2 ext4 defaults 0 0" >>/etc/fstab
	mount "$2"
}

# finish HOSTNAME USER KEY. With no user, the logins and the host's keys are left to cloud-init.
finish() {
	write /etc/hostname "$1"
	write /proc/sys/kernel/hostname "$1"
	printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$1" >/etc/hosts
	: >/etc/sudoers.d/login
	if [ -n "$2" ]; then
		ssh-keygen -q -t ed25519 -N '' -C '' -f /etc/ssh/ssh_host_ed25519_key
		useradd --create-home --shell /bin/bash "$2"
		write "/home/$2/.ssh/authorized_keys" "$3"
		chown -R "$2:" "/home/$2/.ssh"
		echo "$2 ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/login
	fi
	sync
}
