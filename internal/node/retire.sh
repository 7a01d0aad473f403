# Stops and forgets the service $1. The other arguments are those of its files that no other service wants.
service=$1
shift
paths=$(printf '%s\n' "$@")
units=$(units_in "$paths")
for unit in $units; do
	rm -f -- "$wants/$unit"
	stop "$unit"
done
close_ufw "$paths"
for path; do give_back "$path"; done
for unit in $units; do give_back "$wants/$unit"; done
reload_readers "$paths"
rm -f -- "$records/$service.revision" "$records/$service.paths"
for path; do rm -f -- "$kept$path"; done
for unit in $units; do rm -f -- "$kept$wants/$unit"; done
