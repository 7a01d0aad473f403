# Restores the snapshot on standard input to $work/member, with the staged etcdutl. The running member is not disturbed.
data=$1 digest=$3 floor=$4 minor=$5
staged "$2" reseed
etcdutl=$staged work=$data/slipway-restore
shift 5
# Uninstall erases etcd's data only where it finds this record.
mkdir -p -m 700 -- "$records" "$data"
: >>"$records/etcd.paths"
# A script goes on for a while after its connection is lost.
exec 9<"$data" && { flock -w 600 9 || die "another restore is still at work on this host"; }
rm -rf --one-file-system -- "$work"
mkdir -m 700 -- "$work"
trap 'rm -rf --one-file-system -- "$etcdutl" "$work/snapshot.db" "$work/trial"; rmdir -- "$work" 2>/dev/null || :' EXIT

cat >"$work/snapshot.db"
[ "$(sha256sum <"$work/snapshot.db")" = "$digest  -" ] || die "the snapshot did not arrive whole"
status=$("$etcdutl" snapshot status --write-out json "$work/snapshot.db")
revision=$(echo "$status" | sed -n 's/.*"revision":\([0-9]*\).*/\1/p')
[ -n "$revision" ] || die "etcdutl reports no revision: $status"
written_by=$(echo "$status" | sed -n 's/.*"version":"3\.\([0-9]*\)\..*/\1/p')
[ "${written_by:-0}" -le "${minor#3.}" ] || die "the snapshot is from etcd 3.$written_by, which etcd $minor cannot read"
bump=$((floor > revision ? floor - revision : 1000000000))
"$etcdutl" snapshot restore "$work/snapshot.db" --data-dir "$work/trial" --bump-revision "$bump" --mark-compacted "$@" >&2
sync -f -- "$work"
mv -T -- "$work/trial/member" "$work/member"
