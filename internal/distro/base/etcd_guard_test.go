//go:build linux

package base

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
)

// guardedMember is a folder with the real script, and a place for a disk.
type guardedMember struct {
	t    *testing.T
	root string
}

func newGuardedMember(t *testing.T) guardedMember {
	m := guardedMember{t, t.TempDir()}
	assert.NilError(t, os.WriteFile(filepath.Join(m.root, "guard.sh"), []byte(etcdGuardScript), 0o600))
	return m
}

func (m guardedMember) sh(script string) error {
	shell := exec.CommandContext(m.t.Context(), "sh", "-euc", script)
	shell.Dir = m.root
	if out, err := shell.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (m guardedMember) guard(verb string) error {
	return m.sh(`sh "$PWD/guard.sh" ` + verb + ` "$PWD/disk/member/wal"`)
}

func (m guardedMember) start() {
	assert.NilError(m.t, m.guard("check"))
	assert.NilError(m.t, m.sh("test -f etcd-data"), "a static pod mounts it")
	assert.NilError(m.t, m.sh("mkdir -p disk/member/wal && touch disk/member/wal/0.wal"))
	assert.NilError(m.t, m.guard("check"))
}

func TestEtcdStartsOnlyOnTheDataThatItLastRanOn(t *testing.T) {
	for name, test := range map[string]struct{ mishap, want string }{
		"the disk is missing":       {"rm -r disk", "is gone"},
		"the mount point is empty":  {"rm -r disk/member", "is gone"},
		"the log's files are gone":  {"rm disk/member/wal/*.wal", "is gone"},
		"other data is there":       {"rm -r disk/member/wal/* && touch disk/member/wal/0.wal", "is not the data"},
		"an older copy is in place": {"rm -r disk && cp -a older disk", "is not the data"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newGuardedMember(t)
			m.start()
			assert.NilError(t, m.sh("cp -a disk older"))
			m.start()
			assert.NilError(t, m.sh("cp -a disk newest && "+test.mishap))
			for range 2 {
				assert.ErrorContains(t, m.guard("check"), test.want)
			}
			assert.NilError(t, m.sh("rm -rf disk && mv newest disk"))
			m.start()
			assert.NilError(t, m.sh(`test "$(ls disk/member/wal | wc -l)" = 2`), "marks must not pile up")
		})
	}
}

func TestOtherDataCanBeAcceptedButNoDataCannot(t *testing.T) {
	m := newGuardedMember(t)
	m.start()
	assert.NilError(t, m.sh("rm disk/member/wal/*"))
	assert.ErrorContains(t, m.guard("accept"), "no data")
	assert.NilError(t, m.sh("touch disk/member/wal/0.wal"))
	assert.ErrorContains(t, m.guard("check"), "is not the data")
	assert.NilError(t, m.guard("accept"))
	m.start()
}
