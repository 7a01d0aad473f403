package node

import (
	"context"
	_ "embed"
	"io"
	"strconv"

	"slipway/internal/host"
)

//go:embed reseed.sh
var reseedScript string

// etcd holds a lock on its database to the very end, which is later than its ports close.
const awaitReleaseScript = `[ -d "$1/slipway-restore/member" ] || die "the restored data is gone from $1/slipway-restore"
[ ! -e "$1/member/snap/db" ] || flock -w 120 "$1/member/snap/db" true || die "etcd still has $1/member open"`

const placeSeedScript = `mv -T -- "$1/slipway-restore/member" "$1/member"
rmdir -- "$1/slipway-restore"
sync -- "$1"`

// Seed is an etcd member's new data, made from a snapshot.
type Seed struct {
	DataDir string
	Etcdutl Program
	// SHA256 is the snapshot's, and Minor the version of etcd that is to read it, such as 3.6.
	SHA256, Minor string
	// Revision is the least that the data may start from.
	Revision int64
	// Flags tell etcdutl who the member and its peers are.
	Flags []string
}

// Prepare makes the data beside the member's own, which proves that the snapshot can be restored there.
func (s Seed) Prepare(ctx context.Context, in Installer, snapshot io.Reader) error {
	if err := in.Stage(ctx, Delta{Service: &Service{Name: "reseed"}, Programs: []Program{s.Etcdutl}}); err != nil {
		return err
	}
	args := append([]string{s.DataDir, s.Etcdutl.Path, s.SHA256, strconv.FormatInt(s.Revision, 10), s.Minor}, s.Flags...)
	cmd := script("reseed", reseedScript, args...).Reading(snapshot)
	cmd.Name = "etcdutl snapshot restore"
	return in.Conn.Run(ctx, cmd)
}

// Place sets the stopped member's data aside, and puts the prepared data there.
func (s Seed) Place(ctx context.Context, conn host.Conn) error {
	if err := conn.Run(ctx, script("await-release", awaitReleaseScript, s.DataDir)); err != nil {
		return err
	}
	if err := SetDataAside(ctx, conn, s.DataDir+"/member"); err != nil {
		return err
	}
	return conn.Run(ctx, script("place-seed", placeSeedScript, s.DataDir))
}
