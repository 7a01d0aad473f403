# shellcheck shell=sh
# Keeps an etcd member that has held data from starting without it, or on an older copy of it.
#
#   etcd-guard.sh check WAL    fails unless the folder WAL holds the data that this member last ran on
#   etcd-guard.sh accept WAL   takes the data that is there now for this member's
#
# The link etcd-data, beside this script, points to a file with a random name among the data. So it dangles when the
# disk is missing or holds other data. Each check picks a new name, which earlier copies of the data lack.
# Until the member first has data, etcd-data is an empty file.
set -eu
verb=$1 wal=$2 folder=${0%/*}
link=$folder/etcd-data

has_data() {
	set -- "$wal"/*.wal
	[ -e "$1" ]
}

refuse() {
	echo "$1" >&2
	exit 1
}

# mark_data is safe against a power cut: the new file is on disk before the link moves, and the old one goes last.
mark_data() {
	old=$(readlink -- "$link" || :)
	new=$(mktemp -- "$wal/slipway-XXXXXXXXXXXX") &&
		sync -- "$new" "$wal" &&
		ln -sfT -- "$new" "$link.new" &&
		mv -fT -- "$link.new" "$link" &&
		sync -- "$folder" &&
		rm -f -- "$old"
}

exec 9<"$folder"
flock 9

if [ "$verb" = check ] && [ -L "$link" ]; then
	has_data || refuse "etcd's data ($wal) is gone, and etcd will not start empty; put its disk back, or see slipway status"
	[ -e "$link" ] || refuse "$wal is not the data that etcd last ran on; put its disk back, or see slipway status"
	# A full disk must not keep etcd from starting.
	mark_data || :
elif has_data; then
	mark_data
elif [ "$verb" = check ]; then
	: >"$link"
else
	refuse "there is no data in $wal to accept"
fi
