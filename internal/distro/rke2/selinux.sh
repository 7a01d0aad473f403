# Installs RKE2's policy where SELinux is on. $1 is where its program goes.
set -eu
selinuxenabled 2>/dev/null || exit 0
[ ! -e /etc/slipway/proxy.env ] || . /etc/slipway/proxy.env
[ -z "${CONTAINERD_HTTP_PROXY-}" ] || export http_proxy="$CONTAINERD_HTTP_PROXY" https_proxy="$CONTAINERD_HTTP_PROXY" no_proxy="$CONTAINERD_NO_PROXY"
packages='container-selinux rke2-selinux'
case $1 in /opt/*) packages="$packages policycoreutils-python-utils" ;; esac
if ! rpm --quiet -q $packages && ! dnf -qy install $packages; then
	echo "RKE2 needs $packages where SELinux is on; on a host that reaches no package source, install them yourself" >&2
	exit 1
fi
# The policy knows only the usual places.
case $1 in /opt/*) semanage fcontext -a -t container_runtime_exec_t "$1" 2>/dev/null || semanage fcontext -m -t container_runtime_exec_t "$1" ;; esac
