# shellcheck shell=sh
# Saves a snapshot of this node's etcd in the folder $1, and keeps the newest $2 of the same data.
# $3 is the cluster's mark, $4 its Kubernetes version and $5 etcd's database. The other arguments are etcdctl and its flags.
set -eu
folder=$1 keep=$2 mark=$3 version=$4 database=$5
shift 5
umask 077
mkdir -p -- "$folder"
cd -- "$folder"
rm -f -- .new .new.part
trap 'rm -f -- .new .new.part' EXIT

# A full disk would stop etcd itself.
need=$(($(stat -c %s -- "$database") * 2))
free=$(($(stat -f -c '%a * %S' .)))
[ "$free" -gt "$need" ] || { echo "$folder has $free bytes free, and a snapshot should find $need" >&2 && exit 1; }

# The mark tells restore whose snapshot this is. Writing it also proves that this member is up to date, so that
# one which is cut off never pushes out good snapshots with stale ones.
"$@" put /slipway/cluster "$mark" >/dev/null

# The data gets a random ID once, from whichever member is first. An etcd that has begun again from nothing gets another.
candidate=slipway-data-$(cat /proc/sys/kernel/random/uuid)
printf 'create("/slipway/data") = "0"\n\nput /slipway/data %s\n\n\n' "$candidate" | "$@" txn >/dev/null
id=$("$@" get /slipway/data --print-value-only)
[ -n "$id" ] || { echo "etcd did not keep the key /slipway/data" >&2 && exit 1; }

"$@" snapshot save .new >/dev/null
name=etcd-$(date -u +%Y%m%dT%H%M%SZ)-$version.db
mv -- .new "$name"

# Only snapshots that hold this ID are pushed out. The others may be all that is left of other data.
grep -lF -- "$id" etcd-*Z-*.db | grep -vxF -- "$name" | sort -r | tail -n "+$keep" | while IFS= read -r old; do rm -f -- "$old"; done
echo "saved $folder/$name"
