# Has the program $1 make etcd's data from the snapshot $2.
log=/var/lib/slipway/restore.log
# A link that broke after the reset has this run a second time.
[ -e "$2" ] || [ ! -e /var/lib/rancher/rke2/server/db/etcd/member/wal ] || exit 0
umask 077
# The reset pulls images, and starts a kubelet, as the unit does.
for settings in /etc/default/rke2-server /etc/sysconfig/rke2-server /etc/slipway/proxy.env; do
	if [ -e $settings ]; then set -a && . $settings && set +a; fi
done
[ ! -e /etc/slipway/container-host.sh ] || sh /etc/slipway/container-host.sh
sh /etc/slipway/rke2/seed.sh
if command -v restorecon >/dev/null; then restorecon -iR "$1" /var/lib/rancher/rke2/server/tls; fi
failed=0
(umask 022 && timeout 1800 "$1" server --cluster-reset --cluster-reset-restore-path="$2" --etcd-s3=false) >$log 2>&1 </dev/null 9<&- || failed=$?
# Some releases report their success as a fatal error.
if [ $failed != 0 ] && ! grep -q 'cluster membership has been reset' $log; then
	tail -n 15 $log >&2
	exit $failed
fi
sh /etc/slipway/rke2/end.sh pods kube-apiserver etcd
rm -f -- "$2"
