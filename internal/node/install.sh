# Reads lines of KIND DETAIL PATH, puts every file in place by renaming it, and restarts the unit.
service=$1 unit=$2
shift 2
mkdir -p "$digests"
# A revision is a digest of files that may hold a password.
mkdir -p -m 700 "$records"
# Without a revision the service counts as unfinished, wherever this run is killed.
rm -f "$records/$service.revision"

owned='' removed='' programs='' newline='
'
while read -r kind detail path; do
	staged "$path" "$service"
	case $kind in
	own) owned=$owned$path$newline ;;
	remove) removed=$removed$path$newline ;;
	program)
		programs="$programs$detail $path$newline"
		set -- "$@" "$path"
		;;
	file)
		[ -d "${path%/*}/" ] || mkdir -p -- "${path%/*}"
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

record() {
	printf %s "$1" >"$records/.$service.paths"
	mv -f "$records/.$service.paths" "$records/$service.paths"
}
record "$owned$removed"
for path; do
	staged "$path" "$service"
	# A power cut must not swap a good file for an empty one. A new file that is lost is simply sent again.
	[ ! -e "$path" ] || sync -- "$staged"
	mv -fT -- "$staged" "$path"
done
printf %s "$programs" | while read -r digest path; do
	echo "$(signature "$path") $digest" >"$digests/${path##*/}"
done
if [ -n "$removed" ]; then
	printf %s "$removed" | while IFS= read -r path; do rm -f -- "$path"; done
	record "$owned"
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
systemctl restart -- "$unit"
