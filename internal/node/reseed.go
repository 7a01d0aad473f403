package node

import (
	_ "embed"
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

// Prepare returns the command that makes the data beside the member's own, which proves that the snapshot can be restored there.
// It reads the snapshot from its standard input, and needs StageTools to have sent Etcdutl.
func (s Seed) Prepare() host.Cmd {
	args := append([]string{s.DataDir, s.Etcdutl.Path, s.SHA256, strconv.FormatInt(s.Revision, 10), s.Minor}, s.Flags...)
	cmd := script("reseed", reseedScript, args...)
	cmd.Name = "etcdutl snapshot restore"
	return cmd
}

// Place returns the commands that set the stopped member's data aside, and put the prepared data there.
func (s Seed) Place() []host.Cmd {
	return []host.Cmd{
		script("await-release", awaitReleaseScript, s.DataDir),
		SetDataAside(s.DataDir + "/member"),
		script("place-seed", placeSeedScript, s.DataDir),
	}
}
