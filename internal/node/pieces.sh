# shellcheck shell=sh
# Gathers a file that arrives in pieces, and hands it to a receiver as an Uploader would have.
action=$1 folder=${home:?}/incoming/$2
shift 2
case $action in
begin)
	# What is a day old was left by a run that was killed.
	[ ! -d "${folder%/*}" ] || find "${folder%/*}" -mindepth 1 -maxdepth 1 -mtime +0 -exec rm -rf -- {} +
	rm -rf -- "$folder"
	mkdir -p -- "$folder"
	;;
store) cat >"$folder/$1" ;;
deliver)
	trap 'rm -rf -- "$folder"' EXIT
	header=$1
	shift
	{ printf %s "$header" && cat -- "$folder"/*; } | "$@"
	;;
esac
