# Reads lines of KIND DIGEST NAME and reports what is really there.
# Every plan runs this, so it starts few processes, and splits lines itself: read makes a system call for each byte.
set -- "$records"/*.paths
[ ! -f "$1" ] || grep -H '' -- "$@" | sed 's|^[^:]*/\([^/:]*\)\.paths:|wrote \1 |'
for record; do
	service=${record##*/} && service=${service%.paths}
	if [ -f "$records/$service.revision" ] && read -r revision <"$records/$service.revision"; then
		echo "revision $service $revision"
	fi
done

# print_faults takes a service's name and the path of its script, as one argument.
print_faults() {
	{ sh "${1#* }" 2>/dev/null || echo "the live state cannot be read, since ${1#* } fails"; } | sed "s/^/fault ${1%% *} /"
}

files='' texts='' programs='' units='' images='' IFS=$newline
set -f
for line in $(cat); do
	name=${line#* * }
	case $line in
	masked*) [ ! -f "$name" ] || files=$files$name$newline ;;
	text*) [ ! -f "$name" ] || files=$files$name$newline texts=$texts${line#* }$newline ;;
	program*) [ ! -f "$name" ] || programs=$programs$name$newline ;;
	unit*) units=$units$name$newline ;;
	data*) [ ! -e "$name" ] || printf 'data - %s\n' "$name" ;;
	link*) [ ! -L "$name" ] || [ -e "$name" ] || printf 'dangling - %s\n' "$name" ;;
	images*) images=asked ;;
	faults*) [ ! -f "$name" ] || print_faults "${line#* }" ;;
	esac
done

if [ -n "$files$programs" ]; then stat -L -c 'mode %a:%u %n' -- $files $programs; fi
for line in $([ -z "$programs" ] || stat -L -c "$signature %n" -- $programs); do
	name=${line#* } seen='' digest=''
	[ ! -f "$digests/${name##*/}" ] || IFS=' ' read -r seen digest <"$digests/${name##*/}" || :
	[ "$seen" = "${line%% *}" ] || digest=$(sha256sum <"$name")
	printf 'digest %s %s\n' "${digest%% *}" "$name"
done
if [ -n "$files" ]; then
	sums=$(sha256sum -- $files | sed 's/  / /')
	printf 'digest %s\n' $sums
	for line in $(printf %s "$texts" | grep -vxF -e "$sums"); do
		printf 'content =%s %s\n' "$(head -c 262144 -- "${line#* }" | base64 -w0)" "${line#* }"
	done
fi

set -- $units
set +f
for state in $([ $# = 0 ] || systemctl is-active -- "$@" || :); do
	echo "state $state $1"
	[ ! -L "$wants/$1" ] || echo "enabled - $1"
	for override in "/etc/systemd/system/$1.d"/*.conf; do
		[ ! -e "$override" ] || written | grep -qxF -- "$override" || printf 'override - %s\n' "$override"
	done
	if [ "$images $state $1" = "asked active containerd.service" ] && images=$(ctr --timeout 10s -n k8s.io images list --quiet); then
		echo "images - -"
		[ -z "$images" ] || printf 'image - %s\n' $images
	fi
	shift
done
