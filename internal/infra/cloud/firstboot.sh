# Waits for the first boot to end, then prints a host key that the machine has made and does not serve yet.
failed() { "$@" >&2 || :; exit 9; }
if command -v cloud-init >/dev/null; then
	# 2 means that it finished with warnings.
	cloud-init status --wait >/dev/null || [ $? = 2 ] || failed sh -c 'printf "cloud-init "; cloud-init status --long | grep .; tail -n 15 /var/log/cloud-init-output.log'
else
	systemctl is-system-running --wait >/dev/null || :
	[ -z "$(systemctl list-units --failed --no-legend 'slipway-*')" ] || failed journalctl --unit 'slipway-*' --lines 15 --output cat --no-pager
fi
next=/etc/ssh/slipway_next_host_key
rm -f $next $next.pub
ssh-keygen -q -t ed25519 -N '' -C '' -f $next
sync $next $next.pub /etc/ssh
echo "host-key $(cut -d ' ' -f 1,2 $next.pub)"
