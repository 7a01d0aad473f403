home=/var/lib/slipway
# The UID of the cluster that has claimed the host. Only a host that outlasts its cluster has one.
marker=$home/cluster
# For each service: NAME.paths lists what slipway wrote, NAME.revision what it last saw healthy.
records=$home/services
# The ID of the last run of slipway that changed a service.
last_run=$home/last-run
# A program's digest is kept with its signature, so that it is hashed again only once it has been touched.
digests=$home/digests signature=%s:%.9Y:%.9Z
# Each file that slipway replaced, under its own path.
kept=$home/kept
# For each service with a change under way: what that has replaced, until the service is healthy again.
previous=$home/previous
# Lines of KIND NAME: what the host had when it was claimed, and what slipway has added beside its files.
found=$home/found added=$home/added
wants=/etc/systemd/system/multi-user.target.wants
newline='
'
has() { command -v "$1" >/dev/null; }
die() { echo "$*" >&2 && exit 1; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
written() { cat "$records"/*.paths 2>/dev/null || :; }
# take copies the next $1 bytes of input, and reads no further.
take() { dd bs=1M count="$1" iflag=fullblock,count_bytes status=none; }
# staged sets $staged to the name beside $1 under which the service $2 prepares its next content.
staged() { staged="${1%/*}/.${1##*/}.slipway-$2"; }

# restart does not wait for a unit that has no start timeout, since that might be for ever.
restart() {
	if grep -qsx TimeoutStartSec=0 "/etc/systemd/system/$1"; then
		systemctl stop -- "$1" && systemctl start --no-block -- "$1"
	else
		systemctl restart -- "$1"
	fi
}

# prepare makes the folder for $1, whose content is about to be written to $staged.
prepare() {
	if [ -e "$marker" ]; then
		printf 'staged %s\n' "$staged" >>"$added"
		folder=${1%/*}
		while ! exists "$folder/"; do
			printf 'folder %s\n' "$folder" >>"$added"
			folder=${folder%/*}
		done
	fi
	[ -d "${1%/*}/" ] || mkdir -p -- "${1%/*}"
}

# keep saves the host's own $1. The first copy stands, and it appears whole or not at all.
keep() {
	! exists "$kept$1" || return 0
	[ -L "$1" ] || [ ! -d "$1" ] || die "$1 is a folder, and slipway needs a file there"
	(umask 077 && mkdir -p -- "$kept${1%/*}")
	cp -aT -- "$1" "$kept/.$$"
	[ -L "$kept/.$$" ] || sync -- "$kept/.$$"
	ln -PT -- "$kept/.$$" "$kept$1" 2>/dev/null || exists "$kept$1"
	rm -f -- "$kept/.$$"
}

# give_back leaves $1 as it was before slipway wrote it. The copy stays, so this can be repeated.
give_back() {
	if ! exists "$kept$1"; then
		rm -f -- "$1"
		return
	fi
	staged "$1" kept
	mkdir -p -- "${1%/*}"
	cp -aT --remove-destination -- "$kept$1" "$staged"
	[ -L "$staged" ] || sync -- "$staged"
	mv -fT -- "$staged" "$1"
}
