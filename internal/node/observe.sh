# Reads lines of KIND DIGEST NAME and reports what is really there.
for record in "$records"/*.paths; do
	[ -f "$record" ] || continue
	service=${record##*/} && service=${service%.paths}
	while IFS= read -r path; do printf 'wrote %s %s\n' "$service" "$path"; done <"$record"
	if [ -f "$records/$service.revision" ] && read -r revision <"$records/$service.revision"; then
		echo "revision $service $revision"
	fi
done

units='' shown=''
while read -r kind want name; do
	case $kind in
	text | masked)
		[ -f "$name" ] || continue
		set -- "$@" "$name"
		[ "$kind" = masked ] || shown="$shown<$name><$want $name>"
		;;
	program)
		[ -f "$name" ] || continue
		seen='' digest=''
		[ ! -f "$digests/${name##*/}" ] || read -r seen digest <"$digests/${name##*/}" || :
		[ "$seen" = "$(signature "$name")" ] || digest=$(sha256sum <"$name")
		printf 'digest %s %s\n' "${digest%% *}" "$name"
		stat -L -c 'mode %a:%u %n' -- "$name"
		;;
	unit)
		units="$units $name"
		for override in "/etc/systemd/system/$name.d"/*.conf; do
			[ ! -e "$override" ] || written | grep -qxF -- "$override" || printf 'override - %s\n' "$override"
		done
		[ ! -L "$wants/$name" ] || echo "enabled - $name"
		;;
	data) [ ! -e "$name" ] || printf 'data - %s\n' "$name" ;;
	images)
		if systemctl is-active --quiet containerd && images=$(ctr --timeout 10s -n k8s.io images list --quiet); then
			echo "images - -"
			for image in $images; do echo "image - $image"; done
		fi
		;;
	esac
done

if [ $# -gt 0 ]; then
	stat -L -c 'mode %a:%u %n' -- "$@"
	sha256sum -- "$@" | while read -r digest path; do
		printf 'digest %s %s\n' "$digest" "$path"
		case $shown in
		*"<$digest $path>"*) ;;
		*"<$path>"*) printf 'content =%s %s\n' "$(head -c 262144 -- "$path" | base64 -w0)" "$path" ;;
		esac
	done
fi

if [ -n "$units" ]; then
	set -- $units
	for state in $(systemctl is-active -- "$@" || :); do
		echo "state $state $1"
		shift
	done
fi
