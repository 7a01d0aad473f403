# Fails unless the containerd that runs has SystemdCgroup = $1. An override of its unit can give it other settings.
set -eu
pid=$(systemctl show --property=MainPID --value containerd.service)
have=$({ tail -z -n +2 "/proc/$pid/cmdline" && printf 'config\0dump\0'; } | xargs -0 "/proc/$pid/exe" |
	sed -n '/runtimes\.runc\.options\]/,/^ *\[/s/^ *SystemdCgroup = //p')
[ "${have:-false}" != "$1" ] || exit 0
echo "containerd runs with SystemdCgroup = ${have:-false}, but the kubelet's cgroup driver needs $1;" \
	"remove the override that 'systemctl cat containerd' shows, or the file in /etc/containerd/conf.d" >&2
exit 1
