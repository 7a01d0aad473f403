# Saves a snapshot of this node's etcd in the folder $1, and keeps the newest $2. The other arguments are etcdctl and its flags.
set -eu
folder=$1 keep=$2 mark=$3 version=$4
shift 4
umask 077
mkdir -p -- "$folder"
cd -- "$folder"
rm -f -- .new .new.part
trap 'rm -f -- .new .new.part' EXIT

# A full disk would stop etcd itself.
need=$(($(stat -c %s /var/lib/etcd/member/snap/db) * 2))
free=$(($(stat -f -c '%a * %S' .)))
[ "$free" -gt "$need" ] || { echo "$folder has $free bytes free, and a snapshot should find $need" >&2 && exit 1; }

# The mark tells restore whose snapshot this is. Writing it also proves that this member is up to date, so that
# one which is cut off never pushes out good snapshots with stale ones.
"$@" put /slipway/cluster "$mark" >/dev/null
"$@" snapshot save .new >/dev/null
name=etcd-$(date -u +%Y%m%dT%H%M%SZ)-$version.db
mv -- .new "$name"
printf '%s\n' etcd-*Z-*.db | grep -vxF -- "$name" | sort -r | tail -n "+$keep" | while IFS= read -r old; do rm -f -- "$old"; done
echo "saved $folder/$name"
