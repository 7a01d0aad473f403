# Arguments: allow or revoke, then the old and the new login key, each as "TYPE KEY".
# The new key gets a line like each of the old one's, with the same options, in whichever files have those.
action=$1 old=$2 new=$3
for file in /root/.ssh/authorized_keys /home/*/.ssh/authorized_keys /home/*/.ssh/authorized_keys.d/*; do
	case $file in *.slipway) continue ;; esac
	grep -qsF -e "$old" "$file" || continue
	if [ "$action" = allow ] && grep -qF -e "$new" "$file"; then continue; fi
	# The copy keeps the file's owner and mode, and the file is never seen half written.
	cp -p -- "$file" "$file.slipway"
	awk -v action="$action" -v old="$old" -v new="$new" '
		{ at = index($0, old) }
		!at || action == "allow" { print }
		at && action == "allow" { print substr($0, 1, at - 1) new }
	' "$file" >"$file.slipway"
	sync -- "$file.slipway"
	mv -f -- "$file.slipway" "$file"
done
