# Installs the packages in the arguments. The input is two lines: a proxy's URL, which may hold a password, and what bypasses it.
IFS= read -r proxy && IFS= read -r direct
[ -z "$proxy" ] || export http_proxy="$proxy" https_proxy="$proxy" no_proxy="$direct"
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
installed() {
	if has apt-get; then
		dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
	else
		rpm -qa --qf '%{NAME}\n' | grep -vx gpg-pubkey
	fi
}
note_new() { grep -vxF -- "$before" | sed 's/^/package /' >>"$added"; }

mkdir -p "$home"
lock
before=$(installed)
printf '%s\n' "$@" | note_new
if has apt-get; then
	# One broken source must not stop an install from the others.
	apt-get -q -o DPkg::Lock::Timeout=300 update >&2 9<&- || :
	said=$(apt-get -qy -o DPkg::Lock::Timeout=300 install --no-install-recommends --no-remove -- "$@" 2>&1 9<&-) || failed=$?
	# cloud-init or unattended-upgrades may have held the lock, so not every new package is slipway's.
	printf '%s\n' "$said" | sed -n 's/.*Selecting previously unselected package \([^:[:space:]]*\).*/\1/p' | sed 's/\.$//' | note_new
	printf '%s\n' "$said" >&2
	exit "${failed-0}"
fi
dnf -qy --setopt=install_weak_deps=False install "$@" >&2 9<&-
installed | note_new
