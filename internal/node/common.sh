# For each service: NAME.paths lists what slipway wrote, NAME.revision what it last saw healthy.
records=/var/lib/slipway/services
# A program's digest is kept with its signature, so that it is hashed again only once it has been touched.
digests=/var/lib/slipway/digests
wants=/etc/systemd/system/multi-user.target.wants
signature() { stat -L -c '%s:%.9Y:%.9Z' -- "$1"; }
# staged sets $staged to the name beside $1 under which the service $2 prepares its next content.
staged() { staged="${1%/*}/.${1##*/}.slipway-$2"; }
