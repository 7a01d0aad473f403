# All but stop take a list of paths, one to a line.
units_in() { printf '%s\n' "$1" | sed -n 's|^/etc/systemd/system/\([^/]*\.service\)$|\1|p'; }
stop() {
	systemctl stop -- "$1" 2>/dev/null || ! systemctl is-active --quiet -- "$1" || die "$1 does not stop"
	systemctl reset-failed -- "$1" 2>/dev/null || :
}
close_ufw() {
	case $1 in */etc/slipway/ufw.sh*) if [ -e /etc/slipway/ufw.sh ] && has ufw; then sh /etc/slipway/ufw.sh /dev/null; fi ;; esac
}
# reload_readers tells whatever read the files that they are gone.
reload_readers() {
	systemctl daemon-reload
	case $1 in */etc/firewalld/*) firewall-cmd --quiet --reload || : ;; esac
	case $1 in */etc/NetworkManager/*) nmcli general reload conf 2>/dev/null || : ;; esac
	case $1 in */etc/systemd/network/*) networkctl reload 2>/dev/null || : ;; esac
}
