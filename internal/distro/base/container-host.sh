# The kubelet writes these kernel-wide settings. This machine shares its kernel, so it gets private copies.
set -eu
mkdir -p /run/slipway
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	real=/proc/sys/${setting%=*}
	if [ -e "$real" ] && ! grep -q " $real " /proc/self/mountinfo; then
		copy=/run/slipway/${real##*/}
		echo "${setting#*=}" >"$copy"
		mount --bind "$copy" "$real"
	fi
done
mount --make-rshared /
[ -e /dev/kmsg ] || ln -s /dev/console /dev/kmsg
