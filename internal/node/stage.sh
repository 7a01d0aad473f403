# Receives programs from an Uploader, each beside its destination. One that was cut short is never left to be installed.
plain() { take "$1"; }
packed() { take "$1" | zstd --decompress --stdout --quiet; }
while read -r length form size service path; do
	staged "$path" "$service"
	prepare "$path"
	rm -f -- "$staged"
	if ! "$form" "$length" >"$staged" || [ "$(stat -c %s -- "$staged")" != "$size" ]; then
		rm -f -- "$staged"
		die "$path did not arrive whole"
	fi
	chmod 755 -- "$staged"
	# Left to pile up, the unwritten programs would stall etcd's first writes.
	{ sync --data -- "$staged" || rm -f -- "$staged"; } >/dev/null 2>&1 &
	echo staged
done
