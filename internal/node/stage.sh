# Receives a program beside its destination. A transfer that was cut short is never left to be installed.
service=$1 path=$2 size=$3
staged "$path" "$service"
mkdir -p -- "${path%/*}"
rm -f -- "$staged"
if ! dd of="$staged" bs=1M iflag=fullblock status=none || [ "$(stat -c %s -- "$staged")" != "$size" ]; then
	rm -f -- "$staged"
	echo "$path did not arrive whole" >&2
	exit 1
fi
chmod 755 -- "$staged"
