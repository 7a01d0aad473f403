# Has sshd serve the key that the machine made. Each line can be repeated.
key=/etc/ssh/ssh_host_ed25519_key next=/etc/ssh/slipway_next_host_key
for end in .pub ''; do
	[ ! -e "$next$end" ] || mv -f "$next$end" "$key$end"
done
sync /etc/ssh
if command -v restorecon >/dev/null; then restorecon $key $key.pub; fi
# Systems differ in the unit's name, and some start an sshd for each connection.
for unit in ssh.service sshd.service; do
	if systemctl is-active --quiet $unit; then exec systemctl reload-or-restart $unit; fi
done
