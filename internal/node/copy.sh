# Reports which revision of the state the machine holds, and who has locked it. With arguments, it first replaces
# those, but only if they are still what the caller last saw: TAG LOCK [SERIAL REVISION SIZE], with the copy as input.
folder=$home/state

look() {
	revision='' serial='' lock=''
	[ ! -f "$folder/revision" ] || read -r revision <"$folder/revision" || :
	[ ! -f "$folder/serial" ] || read -r serial <"$folder/serial" || :
	[ ! -f "$folder/lock" ] || read -r lock <"$folder/lock" || :
}

# The copy arrives before the folder is locked, so that a sender which stalls holds nobody up.
receive() {
	mkdir -p "$home"
	umask 077
	mkdir -p "$folder"
	trap 'rm -f -- "$folder"/*.$$' EXIT
	cat >"$folder/copy.json.$$"
	[ "$(stat -c %s -- "$folder/copy.json.$$")" = "$3" ] || die "the copy did not arrive whole"
	echo "$1" >"$folder/serial.$$"
	echo "$1 $2" >"$folder/revision.$$"
	sync -- "$folder"/*.$$
}

[ $# -lt 5 ] || receive "$3" "$4" "$5"
if [ -d "$folder" ]; then
	exec 9<"$folder"
	flock -w 30 9 || die "another run of slipway is still writing $folder"
fi
look
if [ $# -gt 0 ] && [ "$1" = "$revision|$serial|$lock" ]; then
	if [ -n "$2" ]; then printf '%s\n' "$2" >"$folder/lock"; else rm -f -- "$folder/lock"; fi
	if [ $# = 5 ]; then
		# The revision goes first: a serial number that is ahead of it means a release that writes no revisions.
		for name in revision copy.json serial; do mv -fT -- "$folder/$name.$$" "$folder/$name"; done
	fi
	echo "copy swapped"
	look
fi
cluster='' run=''
[ ! -f "$last_run" ] || read -r run <"$last_run" || :
[ ! -f "$marker" ] || read -r cluster <"$marker" || :
printf 'copy %s %s\n' revision "$revision" serial "$serial" lock "$lock" cluster "$cluster" run "$run"
