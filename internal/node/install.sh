# Reads lines of KIND DETAIL PATH, puts every file in place by renaming it, and restarts the unit.
service=$1 unit=$2 pod=$3 serving=$4 saved=$previous/$1
shift 4
mkdir -p "$digests"
# A revision is a digest of files that may hold a password.
mkdir -p -m 700 "$records"
# What an unfinished change saved stands, since that is the last to have been healthy.
[ ! -e "$records/$service.revision" ] || [ ! -e "$saved" ] || rm -rf -- "$saved"
if [ "$serving" = true ] && [ ! -d "$saved" ]; then
	mkdir -p -m 700 "$previous"
	rm -rf -- "$saved.new" && mkdir -- "$saved.new"
	: >"$saved.new/changed"
	cp -- "$records/$service.paths" "$saved.new/paths"
	[ ! -e "$records/$service.revision" ] || cp -- "$records/$service.revision" "$saved.new/revision"
	mv -T -- "$saved.new" "$saved"
fi
# Without a revision the service counts as unfinished, wherever this run is killed.
rm -f "$records/$service.revision"

owned='' present='' removed='' programs='' stale=''
while read -r kind detail path; do
	staged "$path" "$service"
	case $kind in
	own)
		owned=$owned$path$newline
		! exists "$path" || present=$present$path$newline
		;;
	remove) removed=$removed$path$newline ;;
	stale) stale=$stale$path$newline writer=$detail ;;
	program)
		programs="$programs$detail $path$newline"
		set -- "$@" "$path"
		;;
	file)
		prepare "$path"
		umask 077
		printf %b "${detail#*:}" >"$staged"
		umask 022
		[ "${detail%%:*}" = 600 ] || chmod "${detail%%:*}" -- "$staged"
		set -- "$@" "$path"
		;;
	end) complete=1 ;;
	esac
done
[ -n "${complete-}" ] || { echo "the list of files did not arrive whole" >&2 && exit 1; }

# A checkpoint is saved and removed only once its unit can no longer write it.
[ -z "$stale" ] || systemctl stop -- "$writer"
if [ -d "$saved" ]; then
	echo "saved $service"
	[ -z "$stale" ] || : >"$saved/checkpoints"
	printf '%s\n' "$@" "$removed" "$stale" "$pod" | while IFS= read -r path; do
		if [ -z "$path" ] || grep -qxF -- "$path" "$saved/changed"; then continue; fi
		if exists "$path"; then
			mkdir -p -- "$saved/files${path%/*}"
			ln -fPT -- "$path" "$saved/files$path" 2>/dev/null || cp -aT --remove-destination -- "$path" "$saved/files$path"
		fi
		printf '%s\n' "$path" >>"$saved/changed"
	done
fi
printf %s "$stale" | while IFS= read -r path; do rm -f -- "$path"; done

record() {
	printf %s "$1" >"$records/.$service.paths"
	mv -f "$records/.$service.paths" "$records/$service.paths"
}
[ -z "$unit" ] || ! exists "$wants/$unit" || link=$wants/$unit
if [ -n "$present${link-}" ]; then
	# Another service records a path before it writes it, so one that was there and is in no record is the host's.
	ours=$newline$(written)$newline
	printf %s "$present" | while IFS= read -r path; do
		case $ours in *"$newline$path$newline"*) ;; *) keep "$path" ;; esac
	done
	case $ours in *"/etc/systemd/system/$unit$newline"*) ;; *) [ -z "${link-}" ] || keep "$link" ;; esac
fi
record "$owned$removed"
for path; do
	staged "$path" "$service"
	# A power cut must not swap a good file for an empty one. A new file that is lost is simply sent again.
	[ ! -e "$path" ] || sync -- "$staged"
	mv -fT -- "$staged" "$path"
done
printf %s "$programs" | while read -r digest path; do
	echo "$(stat -L -c "$signature" -- "$path") $digest" >"$digests/${path##*/}"
done
if [ -n "$removed" ]; then
	# Of the services that share a file, the last to let go gives it back.
	exec 9<"$records" && flock 9
	released=$(printf %s "$removed" | while IFS= read -r path; do
		[ "$(written | grep -cxF -- "$path")" -gt 1 ] || printf '%s\n' "$path"
	done)
	printf '%s\n' "$released" | while IFS= read -r path; do [ -z "$path" ] || give_back "$path"; done
	record "$owned"
	printf '%s\n' "$released" | while IFS= read -r path; do [ -z "$path" ] || rm -f -- "$kept$path"; done
	exec 9<&-
fi

[ -n "$unit" ] || exit 0
# A reload costs more than most starts, and a unit that systemd has not loaded yet needs none.
loaded=$(systemctl show --property=NeedDaemonReload,FragmentPath -- "$unit")
case $loaded in
*NeedDaemonReload=yes*) systemctl daemon-reload ;;
*"FragmentPath=/etc/systemd/system/$unit"*) ;;
*) systemctl daemon-reload ;;
esac
mkdir -p "$wants"
ln -sf "/etc/systemd/system/$unit" "$wants/$unit"
restart "$unit"
