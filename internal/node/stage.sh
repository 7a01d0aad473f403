# Receives a program beside its destination, through the command in the remaining arguments.
# A transfer that was cut short is never left to be installed.
service=$1 path=$2 size=$3
shift 3
staged "$path" "$service"
prepare "$path"
rm -f -- "$staged"
if ! "$@" >"$staged" || [ "$(stat -c %s -- "$staged")" != "$size" ]; then
	rm -f -- "$staged"
	echo "$path did not arrive whole" >&2
	exit 1
fi
chmod 755 -- "$staged"
