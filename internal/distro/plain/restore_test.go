package plain_test

import (
	"path"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/plain"
)

func TestEveryEtcdMemberRestoresTheSnapshotItself(t *testing.T) {
	c := describe(t, stacked)
	restore := plain.Distribution{}.Restore()
	snapshot := distro.Snapshot{SHA256: "digest", Size: 5, Revision: 77}
	for _, n := range c.With(config.Etcd) {
		prepare := restore.Prepare(c, n, snapshot)
		assert.Equal(t, path.Base(prepare.Tools[0].Path), "etcdutl")
		assert.Equal(t, prepare.Stop, "")
		for _, arg := range []string{
			prepare.Tools[0].Path, "digest", "77", "--name=" + n.Name, "--initial-cluster-token=uid-77",
			"--initial-cluster=cp-1=https://192.0.2.11:2380,cp-2=https://192.0.2.12:2380,cp-3=https://192.0.2.13:2380",
		} {
			assert.Check(t, cmp.Contains(prepare.Receive.Argv, arg))
		}
		assert.Equal(t, restore.ReplaceData(c, n, snapshot).Stop, distro.Etcd)
	}
	worker := c.With(config.Worker)[0]
	assert.Check(t, cmp.Nil(restore.Prepare(c, worker, snapshot)))
	assert.Check(t, cmp.Nil(restore.ReplaceData(c, worker, snapshot)))
}
